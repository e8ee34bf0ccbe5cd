qgraph_add_library(QGraphLowering USES_IR SOURCES
  Calls/CallSequence.cpp
  Calls/EmitCalls.cpp
  Calls/EntryPoint.cpp
  Calls/InvokeRuntime.cpp
  Calls/Program.cpp
  Calls/RuntimeBuilder.cpp
  Calls/Steps.cpp
  Checks/Checks.cpp
  Checks/GuardNan.cpp
  Checks/NameInputs.cpp
  Loops/EmitGpuLoops.cpp
  Loops/EmitHostLoops.cpp
  Loops/FuseElementwise.cpp
  Loops/LoopEmitter.cpp
  Loops/MarkSlices.cpp
  Loops/OutlineKernels.cpp
  Loops/SliceLoop.cpp
  Memory/Bufferize.cpp
  Memory/PlanBuffers.cpp
  Memory/ReadCaches.cpp
  Reference/ExpandKernels.cpp
  Reference/ExpandPacked.cpp
  Reference/ExpandProducts.cpp
  Reference/ExpandQuantization.cpp
  Reference/ScalarCode.cpp
  LINK QGraphFormats QGraphFuse QGraphTargets)
