qgraph_add_library(QGraphEvaluate USES_IR SOURCES
  BlankSamples.cpp
  BlockRunner.cpp
  Blocks.cpp
  CompiledModel.cpp
  Masks.cpp
  Measure.cpp
  OutputMetrics.cpp
  Perturbation.cpp
  Report/Advice.cpp
  Report/Comparison.cpp
  Report/HtmlReport.cpp
  Report/JsonReport.cpp
  Report/LayerErrors.cpp
  Report/LayerTimes.cpp
  Report/Plots.cpp
  Report/Report.cpp
  Report/ReportData.cpp
  Report/Survey.cpp
  Sensitivity.cpp
  Timing.cpp
  TunableLayers.cpp
  ValidationSet.cpp
  Work.cpp
  LINK QGraphAlgorithms QGraphCalibrate QGraphPasses)
