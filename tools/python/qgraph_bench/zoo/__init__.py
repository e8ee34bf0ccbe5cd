"""`bench zoo`: pretrained models of many kinds under default settings. See docs/zoo.md."""
