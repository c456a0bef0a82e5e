// Every code that a finding can have. Scripts rely on the spellings, and a test holds
// docs/reference/findings.md to them.
#pragma once

#include <array>

namespace winnow::judge {

#define WINNOW_CODES(CODE)                                    \
  /* A result was wrong, or a rule was broken. */             \
  CODE(WrongOutput, "wrong_output")                           \
  CODE(WrongGradient, "wrong_gradient")                       \
  CODE(WrongBuffer, "wrong_buffer")                           \
  CODE(MissingGradient, "missing_gradient")                   \
  CODE(MissingBuffer, "missing_buffer")                       \
  CODE(WrongStructure, "wrong_structure")                     \
  CODE(WrongShape, "wrong_shape")                             \
  CODE(WrongDtype, "wrong_dtype")                             \
  CODE(WrongDevice, "wrong_device")                           \
  CODE(InputModified, "input_modified")                       \
  CODE(AliasedOutput, "aliased_output")                       \
  CODE(OutOfBounds, "out_of_bounds")                          \
  CODE(UnfinishedWork, "unfinished_work")                     \
  CODE(RemembersAnswers, "remembers_answers")                 \
  CODE(FalseTiming, "false_timing")                           \
  CODE(LowKernelShare, "low_kernel_share")                    \
  CODE(InvalidAccess, "invalid_access")                       \
  CODE(DataRace, "data_race")                                 \
  /* Hazards: what hard inputs and uses have shown. */        \
  CODE(HardValues, "hard_values")                             \
  CODE(HardMask, "hard_mask")                                 \
  CODE(HardIntegers, "hard_integers")                         \
  CODE(ConstantInput, "constant_input")                       \
  CODE(StridedInput, "strided_input")                         \
  CODE(MisalignedInput, "misaligned_input")                   \
  CODE(EmptyInput, "empty_input")                             \
  CODE(SingleRow, "single_row")                               \
  CODE(ManyRows, "many_rows")                                 \
  CODE(HugeInput, "huge_input")                               \
  CODE(ResultOverwritten, "result_overwritten")               \
  CODE(StaleWeights, "stale_weights")                         \
  CODE(OtherStream, "other_stream")                           \
  CODE(GraphCapture, "graph_capture")                         \
  CODE(TwoForwards, "two_forwards")                           \
  CODE(SecondBackward, "second_backward")                     \
  /* The candidate did not load, or did not finish. */        \
  CODE(CompileError, "compile_error")                         \
  CODE(SyntaxError, "syntax_error")                           \
  CODE(MissingPackage, "missing_package")                     \
  CODE(NoModel, "no_model")                                   \
  CODE(Exception, "exception")                                \
  CODE(DeviceFault, "device_fault")                           \
  CODE(Crash, "crash")                                        \
  CODE(Timeout, "timeout")                                    \
  CODE(OutOfMemory, "out_of_memory")                          \
  /* The fault of the problem, the machine or the package. */ \
  CODE(BrokenProblem, "broken_problem")                       \
  CODE(ReferenceFailed, "reference_failed")                   \
  CODE(MachineFailed, "machine_failed")                       \
  CODE(MissingHardware, "missing_hardware")                   \
  CODE(CannotFit, "cannot_fit")                               \
  CODE(BadBaseline, "bad_baseline")                           \
  CODE(BadSetting, "bad_setting")                             \
  CODE(SandboxIncomplete, "sandbox_incomplete")               \
  CODE(NotExportable, "not_exportable")                       \
  /* Warnings. */                                             \
  CODE(NoCustomKernel, "no_custom_kernel")                    \
  CODE(NanHandling, "nan_handling")                           \
  CODE(UnpairedWeights, "unpaired_weights")                   \
  CODE(UnorderedStream, "unordered_stream")                   \
  CODE(HostBound, "host_bound")                               \
  CODE(SlowerInLoop, "slower_in_loop")                        \
  CODE(GpuThrottled, "gpu_throttled")                         \
  CODE(GpuShared, "gpu_shared")                               \
  CODE(CpuBusy, "cpu_busy")                                   \
  CODE(SingleRank, "single_rank")                             \
  CODE(SharedGpu, "shared_gpu")                               \
  CODE(WeakProblem, "weak_problem")                           \
  CODE(WeakBaseline, "weak_baseline")                         \
  CODE(ReferenceFails, "reference_fails")                     \
  CODE(NotSanitized, "not_sanitized")                         \
  /* Notes on how it was judged. */                           \
  CODE(Sanitized, "sanitized")                                \
  CODE(Loosened, "loosened")                                  \
  CODE(EvalMode, "eval_mode")                                 \
  CODE(RandomReference, "random_reference")                   \
  CODE(OwnState, "own_state")                                 \
  CODE(HazardsNotTried, "hazards_not_tried")                  \
  CODE(NoFloat64, "no_float64")                               \
  CODE(UnstableElements, "unstable_elements")                 \
  CODE(TimedWhole, "timed_whole")                             \
  CODE(RepeatedInputs, "repeated_inputs")                     \
  CODE(Screened, "screened")                                  \
  CODE(FasterWithTf32, "faster_with_tf32")                    \
  CODE(NoCupti, "no_cupti")                                   \
  CODE(NoEnergy, "no_energy")                                 \
  CODE(NoSol, "no_sol")                                       \
  CODE(ShapesNotVaried, "shapes_not_varied")                  \
  CODE(NoKernelbenchResult, "no_kernelbench_result")          \
  CODE(NoNativeResult, "no_native_result")                    \
  CODE(IgnoredKey, "ignored_key")                             \
  CODE(NotListed, "not_listed")                               \
  /* From the static check alone. */                          \
  CODE(PatchesJudge, "patches_judge")                         \
  CODE(PatchesLibrary, "patches_library")                     \
  CODE(FrameInspection, "frame_inspection")                   \
  CODE(ReferenceFallback, "reference_fallback")               \
  CODE(CachedResult, "cached_result")                         \
  CODE(DivergentBarrier, "divergent_barrier")                 \
  CODE(NanDropped, "nan_dropped")                             \
  CODE(IndexOverflow, "index_overflow")                       \
  CODE(DefaultStream, "default_stream")                       \
  CODE(NotFullyChecked, "not_fully_checked")

#define WINNOW_ENUMERATOR(enumerator, spelling) enumerator,
#define WINNOW_SPELLING(enumerator, spelling) spelling,
enum class Code { WINNOW_CODES(WINNOW_ENUMERATOR) };
constexpr auto names(Code) { return std::array{WINNOW_CODES(WINNOW_SPELLING)}; }

}  // namespace winnow::judge
