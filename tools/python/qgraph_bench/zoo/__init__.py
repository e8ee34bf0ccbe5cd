"""`bench zoo`: pretrained models of many kinds under default settings."""
