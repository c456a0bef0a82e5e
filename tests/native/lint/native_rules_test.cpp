#include "marked_source.hpp"

namespace winnow::lint {
namespace {

std::string problem_with(const std::string& result, const std::string& input) {
  return "import torch\nclass Model(torch.nn.Module):\n    def forward(self, x):\n        return " + result +
         "\nrows, columns = 16, 2 ** 14\nshape = (rows * 8, columns)\ndef get_inputs():\n    return [" +
         input + "]\n";
}

TEST(DefaultStream, IsANoteUntilTheCandidateUsesOtherStreams) {
  for (const std::string launch : {"1, 32", "1, 32, 0", "dim3(1, 2), 32, 0, 0", "1, 32, 0, nullptr"}) {
    expect_marked("default_stream",
                  candidate_with("void run() { k<<<" + launch + ">>>(); }  // @?default_stream\n"));
  }
  expect_marked("default_stream",
                candidate_with("void run() { k<float><<<1, 32>>>(); }  // @default_stream\n") +
                    "graph = torch.cuda.CUDAGraph()\n");
  expect_marked("default_stream", candidate_with(R"(
void run() {
  k<<<1, 32, 0, at::cuda::getCurrentCUDAStream()>>>();  // not k<<<1, 32>>>();
  AT_DISPATCH_FLOATING_TYPES(type, "k<<<1, 2>>>();", [&] {
    k<scalar_t><<<1, 32, 0, stream>>>(); });
})"));
}

TEST(DroppedNan, WhereTheReferenceKeepsIt) {
  const std::string relu = problem_with("torch.relu(x)", "torch.rand(4)");
  const std::string cuda =
      kernel_with("out[tid] = fmaxf(x[tid], 0.f);  // @nan_dropped") +
      kernel_with("float m = x[0]; m = max(m, x[tid]);  // @nan_dropped") +
      kernel_with("out[tid] = fmaxf(s[0], x[tid]) / expf(-k) + expand(n - 1);  // @nan_dropped") +
      kernel_with("out[tid] = fminf(fmaxf(x[tid] + 3, 0), 6) / 6;  // @nan_dropped") +
      kernel_with("float v = x[tid]; out[tid] = fmaxf(v * fminf(v + 3, 6), 0);  // @nan_dropped");
  expect_marked("nan_dropped", candidate_with(cuda), relu);
  expect_marked("nan_dropped", candidate_with(cuda));
  EXPECT_FALSE(has_code(check(candidate_with(cuda), problem_with("x * max(1, 2)", "torch.rand(4)")),
                        Code::NanDropped));
  EXPECT_FALSE(
      has_code(check(candidate_with(cuda), problem_with("x.nan_to_num().relu()", "1")), Code::NanDropped));
}

TEST(DroppedNan, NotWhereItComesBackOrIsHandled) {
  expect_marked(
      "nan_dropped",
      candidate_with(
          kernel_with("out[tid] = isnan(x[tid]) ? x[tid] : fmaxf(x[tid], 0.f);") +
          kernel_with("float v = x[tid]; out[tid] = v != v ? v : fmaxf(v, 0.f);") +
          kernel_with("float m = fmaxf(s[0], x[tid]); out[tid] = expf(x[tid] - m);") +
          kernel_with("float m = fmaxf(s[0], x[tid]); out[tid] = ex2((x[tid] - m) * 1.44f);") +
          kernel_with("float m = fmaxf(s[0], x[tid]); out[tid] = fast_exp2(fmaf(x[tid], k, -m * k));") +
          kernel_with("float v = x[tid], r = fminf(fmaxf(v + 3, 0), 6); out[tid] = v * r / 6;") +
          kernel_with("out[tid] = fmaxf(x[tid], 0.01f * x[tid]);") +
          kernel_with("out[min(tid, n - 1)] = 0;")));
}

TEST(IndexWidth, FollowsTheSizesOfTheProblem) {
  const auto narrow = [](const std::string& mark) {
    return candidate_with(kernel_with("int i = blockIdx.x * blockDim.x + tid;\nout[i] = 0;  // " + mark));
  };
  expect_marked("index_overflow", narrow("@?index_overflow"));
  expect_marked("index_overflow", narrow(""), problem_with("x", "torch.rand(*shape, 1023)"));
  expect_marked("index_overflow", narrow("@index_overflow"), problem_with("x", "torch.rand(*shape, 1024)"));
  expect_marked("index_overflow", narrow("@index_overflow"),
                problem_with("x", "torch.randint(0, 9, (popcorn_pri.jitter_int(1000), *shape))"));
  expect_marked("index_overflow", narrow(""), problem_with("x", "load_graph()"));
}

TEST(IndexWidth, OnLargeInputs) {
  const std::string large = problem_with("x", "torch.rand(1 << 32)");
  expect_marked("index_overflow",
                candidate_with(kernel_with("int64_t i = blockIdx.x * n + tid;  // @index_overflow") +
                               kernel_with("out[(size_t)(tid * n)] = 0;  // @index_overflow") +
                               kernel_with("const float* row = x + blockIdx.x * n;  // @index_overflow") +
                               "void run(torch::Tensor x) { int n = x.numel(); }  // @index_overflow\n" +
                               kernel_with("out[(int64_t)blockIdx.x * n + tid] = x[tid * n];") +
                               kernel_with("auto i = static_cast<long long>(tid) * n; out[i] = 0;") +
                               kernel_with("size_t step = blockDim.x * gridDim.x; s[tid * n] = x[tid];")),
                large);
}

}  // namespace
}  // namespace winnow::lint
