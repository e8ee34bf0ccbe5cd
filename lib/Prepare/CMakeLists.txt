qgraph_add_library(QGraphPrepare USES_IR SOURCES
  ExpertProduct.cpp
  FoldAffine.cpp
  Prepare.cpp
  RaiseExperts.cpp
  RaiseFlatGathers.cpp
  RaiseGated.cpp
  RaiseGathered.cpp
  Spellings.cpp
  LINK QGraphImport QGraphSimplify)
