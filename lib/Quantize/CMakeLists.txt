qgraph_add_library(QGraph USES_IR SOURCES
  AlgorithmChoice.cpp
  AlgorithmPasses.cpp
  CacheFormat.cpp
  KeyCenters.cpp
  Pipeline.cpp
  Quantize.cpp
  Registration.cpp
  Search/BitBudget.cpp
  Search/Candidates.cpp
  Search/Check.cpp
  Search/ErrorBound.cpp
  Search/Planner.cpp
  Search/Repair.cpp
  Search/Summary.cpp
  Search/Trials.cpp
  Search/Widening.cpp
  LINK QGraphAlgorithms QGraphEvaluate QGraphPasses)
