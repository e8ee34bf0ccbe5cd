qgraph_add_library(QGraphAnnotate USES_IR SOURCES
  Annotations.cpp
  Constraints.cpp
  Decisions.cpp
  FirstChoices.cpp
  ObserverName.cpp
  Plan.cpp
  Quantizer.cpp
  Recipe.cpp
  RecipeFile.cpp
  RecipePrinter.cpp
  Regions.cpp
  Sites.cpp
  LINK QGraphSchemes)
