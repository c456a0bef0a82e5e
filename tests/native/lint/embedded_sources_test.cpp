#include <random>

#include "lint/string_literal.hpp"
#include "marked_source.hpp"

namespace winnow::lint {
namespace {

void expect_barrier_found(const std::string& python) {
  expect_marked("divergent_barrier", "from torch.utils.cpp_extension import load_inline\n" + python);
}

TEST(EmbeddedSources, EscapesDoNotShiftLines) {
  expect_barrier_found(R"py(
note = "é"; a = "__global__ void a() {\n if (threadIdx.x)\n\x20__syncthreads();\n}"  # @divergent_barrier
b = """\
__global__ void b() { printf("\\n"); \
  if (threadIdx.x)\n\n
    __syncthreads();  // @divergent_barrier
}"""
c = ("__global__ void c() {\n"  # it's {a "comment"
     # and another
     r'if (threadIdx.x) '
     "__syncthreads(); }")  # @divergent_barrier
load_inline("e", "", [a, b, c])
)py");
}

TEST(EmbeddedSources, PiecesAreJoined) {
  expect_barrier_found(R"py(
HEAD = "#define LANE (threadIdx.x % 32)\n"
BODY = "if (LANE) __syncthreads();"  # @divergent_barrier
source = HEAD + "__global__ void a() {" + BODY
source += "}"
lines = ["__global__ void b() {",
         "  if (threadIdx.x)"]
lines.append("__syncthreads(); }")  # @divergent_barrier
load_inline("e", "", cuda_sources=[source, "\n".join(lines)])
)py");
}

TEST(EmbeddedSources, TemplatesAreFilled) {
  expect_barrier_found(R"py(
import string, textwrap
INDEX = "threadIdx.x"
a = f"""__global__ void a() {{
  __shared__ float s[{unknown['size'] * 2}];
  if ({INDEX} < {32:d}) __syncthreads();  // @divergent_barrier
}}"""
b = """__global__ void {name}() {{
  if ({0} < {limit}) __syncthreads();  // @divergent_barrier
}}""".format(INDEX, name="b", limit=unknown())
c = """__global__ void c() {
  if (%s %% %d) __syncthreads();  // @divergent_barrier
}""" % (INDEX, 2)
d = """__global__ void d() {
  if (%(index)s) __syncthreads();  // @divergent_barrier
}""" % {"index": INDEX}
e = """__global__ void e() {
  if (<INDEX>) __syncthreads();  // @divergent_barrier
}""".replace("<INDEX>", INDEX)
f = string.Template(textwrap.dedent("""__global__ void f() {
  if (${index} < $limit) __syncthreads();  // @divergent_barrier
}""")).substitute(index=INDEX, limit=4)
uniform = "__global__ void g() {{ if ({}) __syncthreads(); }}".format("blockIdx.x")
load_inline("e", "", [a, b, c, d, e, f.strip(), uniform])
)py");
}

TEST(EmbeddedSources, InClassesFunctionsAndOtherCompilers) {
  expect_marked("divergent_barrier", R"py(
import cupy as cp
def source(width):
    return PREFIX + f"if (threadIdx.x < {width}) __syncthreads(); }}"  # @divergent_barrier
PREFIX = 'extern "C" __global__ void a() {'
class ModelNew:
    CODE = "__global__ void b() { if (threadIdx.x) __syncthreads(); }"  # @divergent_barrier
    def __init__(self):
        self.kernels = cp.RawKernel(source(4), "a"), cp.RawModule(code=self.CODE)
        open("c.cu", "w").write("__global__ void c() { if (threadIdx.x) __syncthreads(); }")  # @divergent_barrier
)py");
}

TEST(EmbeddedSources, DocstringsAndUnusedStringsAreNotCode) {
  expect_barrier_found(R"py(
"""Not like this: __global__ void a() { if (threadIdx.x) __syncthreads(); }"""
OLD = "__global__ void b() { if (threadIdx.x) __syncthreads(); }"
# __global__ void c() { if (threadIdx.x) __syncthreads(); }
load_inline("e", "", "__global__ void d() { __syncthreads(); }")
)py");
}

TEST(StringLiteral, GivesBackWhatWasWrittenOnItsLine) {
  struct Piece {
    std::string_view written, meant;
  };
  const std::vector<Piece> pieces{{"a", "a"},      {"\\n", "\n"},       {"\n", "\n"},   {"\\\n", ""},
                                  {"\\\\", "\\"},  {"\\'", "'"},        {"\"", "\""},   {"\\x41", "A"},
                                  {"\\101", "A"},  {"#", "#"},          {"\\d", "\\d"}, {"{", "{"},
                                  {"''' '''", ""}, {"''' # '\n'''", ""}};
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::string written = "'''";
    LocatedText expected;
    int line = 7;
    for (int count = 0; count < 20; ++count) {
      const Piece& piece = pieces[random() % pieces.size()];
      written += piece.written;
      expected.append(piece.meant, line);
      line += static_cast<int>(piece.written.find('\n') != std::string_view::npos);
    }
    const std::vector<LocatedText> parts = read_string_literal(written + "'''", 7);
    ASSERT_EQ(parts.size(), 1U) << written;
    ASSERT_EQ(parts[0].text, expected.text) << written;
    ASSERT_EQ(parts[0].lines, expected.lines) << written;
  }
}

}  // namespace
}  // namespace winnow::lint
