"""`bench accuracy`: QGraph's accuracy beside that of other quantizers."""
