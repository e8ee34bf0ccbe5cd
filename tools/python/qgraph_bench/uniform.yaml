# A rule that changes nothing keeps a language model's head in the scheme, as a peer's is.
version: 1
rules:
  - {kind: "{linear,embedding}", force: false}
