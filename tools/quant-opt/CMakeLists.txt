qgraph_add_tool(quant-opt SOURCES quant-opt.cpp LINK QGraph)
