qgraph_add_tool(quant-compile SOURCES quant-compile.cpp LINK QGraph QGraphCompile)
