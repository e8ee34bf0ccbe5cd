"""`bench zoo`: pretrained models of many kinds under default settings. See docs/reference/zoo.md."""
