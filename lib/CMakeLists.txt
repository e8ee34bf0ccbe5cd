add_subdirectory(Runtime)
add_subdirectory(Support)
add_subdirectory(Formats)

get_directory_property(runtimes DIRECTORY Runtime BUILDSYSTEM_TARGETS)
foreach(runtime IN LISTS runtimes)
  get_target_property(type ${runtime} TYPE)
  if(type MATCHES "_LIBRARY$")
    target_link_libraries(${runtime} INTERFACE $<INSTALL_INTERFACE:QGraph::RuntimeLibraries>)
    qgraph_export(${runtime} QGraphRuntimeTargets)
  endif()
endforeach()

# Each library depends only on those above it.
qgraph_add_library(QGraphDialects USES_IR SOURCES
  Dialect/FormatVersion.cpp
  Dialect/QGraphAttrs.cpp
  Dialect/QGraphDialect.cpp
  Dialect/QGraphOps.cpp
  Dialect/QKernelDialect.cpp
  Dialect/QKernelOps.cpp
  Dialect/WeightArguments.cpp)
# TableGen gives the static functions of both dialects the same names.
set_property(SOURCE Dialect/QKernelDialect.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

qgraph_add_library(QGraphLayers USES_IR SOURCES
  Layers/Constants.cpp
  Layers/Contraction.cpp
  Layers/Convolution.cpp
  Layers/Digits.cpp
  Layers/Elementwise.cpp
  Layers/Evaluator.cpp
  Layers/Experts.cpp
  Layers/Flow.cpp
  Layers/Functions.cpp
  Layers/Gathers.cpp
  Layers/Layer.cpp
  Layers/Layout.cpp
  Layers/Matching.cpp
  Layers/Movement.cpp
  Layers/Packed.cpp
  Layers/PlainProducts.cpp
  Layers/Pooling.cpp
  Layers/Resampling.cpp
  Layers/ScalarOps.cpp
  Layers/ScalarProgram.cpp
  Layers/Softmax.cpp
  Layers/Validity.cpp
  Layers/Views.cpp
  LINK QGraphDialects)

qgraph_add_library(QGraphAnnotate USES_IR SOURCES
  Annotate/Annotations.cpp
  Annotate/Annotators.cpp
  Annotate/Constraints.cpp
  Annotate/Decisions.cpp
  Annotate/FirstChoices.cpp
  Annotate/ObserverName.cpp
  Annotate/Quantizer.cpp
  Annotate/Recipe.cpp
  Annotate/RecipeFile.cpp
  Annotate/RecipePrinter.cpp
  Annotate/Regions.cpp
  Annotate/Sites.cpp
  Schemes/A16W8.cpp
  Schemes/A8W4.cpp
  Schemes/Encodings.cpp
  Schemes/Float.cpp
  Schemes/IntegerCopy.cpp
  Schemes/KernelBuilder.cpp
  Schemes/Packed.cpp
  Schemes/RowScaledMatmul.cpp
  Schemes/Scheme.cpp
  Schemes/StaticScheme.cpp
  Schemes/Table.cpp
  Schemes/TransposedConvolution.cpp
  Schemes/W8A8.cpp
  Schemes/W8A8Dynamic.cpp
  LINK QGraphLayers)

qgraph_add_library(QGraphImport USES_IR SOURCES
  Import/Conversions.cpp
  Import/Factors.cpp
  Import/Formulas.cpp
  Import/IntegerProducts.cpp
  Import/QuantDialect.cpp
  Import/RaiseQuantization.cpp
  Import/Steps.cpp
  Import/WidenHalf.cpp
  LINK QGraphLayers)

qgraph_add_library(QGraphTransforms USES_IR SOURCES
  Transforms/BindWeights.cpp
  Transforms/BindingGaps.cpp
  Transforms/Borders.cpp
  Transforms/Cleanup.cpp
  Transforms/Convert.cpp
  Transforms/ExpertProduct.cpp
  Transforms/FoldAffine.cpp
  Transforms/Fuse.cpp
  Transforms/FuseEpilogues.cpp
  Transforms/Grid.cpp
  Transforms/GroupedWeight.cpp
  Transforms/ListLayers.cpp
  Transforms/ListSchemes.cpp
  Transforms/PackWeights.cpp
  Transforms/PackedBinder.cpp
  Transforms/Packing.cpp
  Transforms/Prepare.cpp
  Transforms/PropagateLayout.cpp
  Transforms/RaiseExperts.cpp
  Transforms/RaiseFlatGathers.cpp
  Transforms/RaiseGated.cpp
  Transforms/RaiseGathered.cpp
  Transforms/Requantize.cpp
  Transforms/Scales.cpp
  Transforms/ScratchConstants.cpp
  Transforms/Sizes.cpp
  Transforms/Spellings.cpp
  LINK QGraphAnnotate QGraphFormats QGraphImport QGraphSupport)

qgraph_add_library(QGraphTargets USES_IR SOURCES
  Targets/Accelerators.cpp
  Targets/Bufferize.cpp
  Targets/CallSequence.cpp
  Targets/Checks.cpp
  Targets/EmitCalls.cpp
  Targets/EmitGpuLoops.cpp
  Targets/EmitHostLoops.cpp
  Targets/EntryPoint.cpp
  Targets/ExpandKernels.cpp
  Targets/ExpandPacked.cpp
  Targets/ExpandProducts.cpp
  Targets/ExpandQuantization.cpp
  Targets/FuseElementwise.cpp
  Targets/Gpu.cpp
  Targets/GuardNan.cpp
  Targets/InvokeRuntime.cpp
  Targets/LinalgTarget.cpp
  Targets/LoopEmitter.cpp
  Targets/Lower.cpp
  Targets/MarkSlices.cpp
  Targets/NameInputs.cpp
  Targets/Offload.cpp
  Targets/OutlineKernels.cpp
  Targets/Placement.cpp
  Targets/PlanBuffers.cpp
  Targets/Program.cpp
  Targets/ReadCaches.cpp
  Targets/RuntimeBuilder.cpp
  Targets/RuntimeTarget.cpp
  Targets/ScalarCode.cpp
  Targets/SliceLoop.cpp
  Targets/Steps.cpp
  Targets/Targets.cpp
  Targets/TuneForCpu.cpp
  LINK QGraphTransforms)

# Every pass that runs no model. It must not link the JIT or a runtime.
qgraph_add_library(QGraphPasses USES_IR SOURCES
  Driver/Annotate.cpp
  Driver/Explain.cpp
  Driver/Registration.cpp
  Export/ExportCheckpoint.cpp
  Export/ExportFolder.cpp
  Export/LayerWeight.cpp
  Export/Origins.cpp
  Export/ToUpstream.cpp
  LINK QGraphTargets QGraphSupport)

qgraph_add_library(QGraphExecution USES_IR SOURCES
  Execution/CpuDevice.cpp
  Execution/CudaDevice.cpp
  Execution/DeviceFiles.cpp
  Execution/Entry.cpp
  Execution/Executable.cpp
  Execution/GpuCode.cpp
  Execution/HalfHelpers.cpp
  Execution/HostMath.cpp
  Execution/Jit.cpp
  Execution/LowerToLlvm.cpp
  Execution/MachineCode.cpp
  Execution/Profile.cpp
  LINK QGraphTargets QGraphFormats qrt_cpu)

# The JIT asks a context to tell it of each layer that has been repacked.
set_property(SOURCE Execution/Executable.cpp PROPERTY INCLUDE_DIRECTORIES
  ${CMAKE_CURRENT_SOURCE_DIR}/Runtime)

add_subdirectory(Compile)

qgraph_add_library(QGraphCalibrate USES_IR SOURCES
  Calibrate/Calibrate.cpp
  Calibrate/Fingerprint.cpp
  Calibrate/Functions.cpp
  Calibrate/Histogram.cpp
  Calibrate/ObservedRun.cpp
  Calibrate/Observer.cpp
  Calibrate/RangeSearch.cpp
  Calibrate/Sampling.cpp
  Calibrate/Statistics.cpp
  Calibrate/Step.cpp
  Calibrate/SteppedRun.cpp
  LINK QGraphExecution QGraphSupport)

qgraph_add_library(QGraphAlgorithms USES_IR SOURCES
  Algorithms/BiasCorrection.cpp
  Algorithms/Chains.cpp
  Algorithms/Channels.cpp
  Algorithms/Cholesky.cpp
  Algorithms/Clip.cpp
  Algorithms/Equalize.cpp
  Algorithms/Feedback.cpp
  Algorithms/Gptq.cpp
  Algorithms/NoiseModel.cpp
  Algorithms/Patches.cpp
  Algorithms/Planned.cpp
  Algorithms/Rescaling.cpp
  Algorithms/Smooth.cpp
  Algorithms/WeightMatrix.cpp
  LINK QGraphCalibrate)
# Eigen is only headers, so nothing that links the library needs it.
target_include_directories(QGraphAlgorithms SYSTEM PRIVATE
  $<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES>)

qgraph_add_library(QGraphEvaluate USES_IR SOURCES
  Evaluate/BlankSamples.cpp
  Evaluate/Blocks.cpp
  Evaluate/Disturbance.cpp
  Evaluate/Judge.cpp
  Evaluate/Masks.cpp
  Evaluate/Measure.cpp
  Evaluate/Sensitivity.cpp
  Evaluate/Switchboard.cpp
  Evaluate/Switches.cpp
  Evaluate/Work.cpp
  Evaluate/Yardstick.cpp
  LINK QGraphCalibrate)

qgraph_add_library(QGraph USES_IR SOURCES
  Driver/AlgorithmChoice.cpp
  Driver/AlgorithmPasses.cpp
  Driver/JitRegistration.cpp
  Driver/Pipeline.cpp
  Driver/Quantize.cpp
  Driver/Search/BitBudget.cpp
  Driver/Search/Check.cpp
  Driver/Search/ErrorBound.cpp
  Driver/Search/Ladders.cpp
  Driver/Search/Planner.cpp
  Driver/Search/Repair.cpp
  Driver/Search/Summary.cpp
  Driver/Search/Trials.cpp
  Driver/Search/Widening.cpp
  LINK QGraphPasses QGraphAlgorithms QGraphEvaluate)

# MLIR's C API comes as a file: its target would add a second, static MLIR.
get_target_property(mlir_capi MLIRCAPIIR LOCATION)
qgraph_add_library(QGraphCAPI USES_IR SOURCES
  CAPI/QGraph.cpp
  LINK $<BUILD_INTERFACE:${mlir_capi}> $<INSTALL_INTERFACE:$<TARGET_FILE:MLIRCAPIIR>> QGraph)

add_library(QGraphPlugin MODULE Plugin/Plugin.cpp)
_qgraph_configure(QGraphPlugin)
target_link_libraries(QGraphPlugin PRIVATE QGraph)
target_compile_definitions(QGraphPlugin PRIVATE QGRAPH_VERSION="${PROJECT_VERSION}")
set_target_properties(QGraphPlugin PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
qgraph_export(QGraphPlugin QGraphTargets)
