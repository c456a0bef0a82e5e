#include <gmock/gmock.h>

#include "problem/documents.hpp"
#include "problem/solution.hpp"
#include "problem/source_file.hpp"
#include "problem/suite.hpp"
#include "problem/suite_task.hpp"

namespace winnow::problem {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

auto refusal_with(const auto&... words) {
  return testing::ThrowsMessage<base::UsageError>(AllOf(HasSubstr(words)...));
}

class SuiteFormats : public testing::Test {
 protected:
  base::Path put(const std::string& name, const std::string& text) const {
    base::write_file_atomically(root.path() / name, text);
    return root.path() / name;
  }

  base::Path sol(const std::string& workloads, const Json& changes = Json::object(),
                 const std::string& folder = "L2/012_scale") const {
    Json changed = definition;
    changed.merge_patch(changes);
    put(folder + "/workload.jsonl", workloads);
    return put(folder + "/definition.json", changed.dump()).parent_path();
  }

  base::Source solution_with(const Json& changes) const {
    Json json =
        Json::parse(R"({"name": "s", "definition": "scale", "sources": [{"path": "a.py", "content": "x"}],
                                "spec": {"languages": ["pytorch"], "entry_point": "a.py::run"}})");
    json.merge_patch(changes);
    return read_source(put("solution.json", json.dump()), entry);
  }

  const base::TempDir root{"suite"};
  const EntryPoints entry{.candidate = "run", .suite = SuiteKind::Sol, .task = "scale"};
  const Json definition = Json::parse(R"({
    "name": "scale", "reference": "def run(z, a):\n    return z * a  # It's so.\n",
    "axes": {"wide": {"type": "expr", "expression": "n * k"}, "n": {"type": "var"}, "k": {"type": "const", "value": 4}},
    "inputs": {"z": {"shape": ["wide", "2"], "dtype": "bfloat16", "description": "it's \"z\"\n\u00e9"}, "a": {"shape": null, "dtype": "float32"}},
    "outputs": {"y": {"shape": ["wide"], "dtype": "float32"}}})");
};

TEST_F(SuiteFormats, ADefinitionKeepsItsOrderAndItsLinesAndComesBackFromItsText) {
  const base::Path folder = sol("{\"uuid\": \"u\", \"axes\": {\"n\": 3, \"extra\": 1}, \"new\": 1}\r\n\r\n");
  const Problem problem = read_problem(folder / "definition.json");
  EXPECT_EQ(problem.source.name, folder);
  EXPECT_EQ(read_problem(folder / "").source.text, problem.source.text);
  EXPECT_EQ(reference_in(problem.source.text), "def run(z, a):\n    return z * a  # It's so.");
  const Problem again = make_problem("problem.py", problem.source.text);
  EXPECT_EQ(again.source.text, problem.source.text);
  EXPECT_EQ(again.entry.suite, SuiteKind::Sol);
  const SuiteTask task = task_in(again.source).value_or(SuiteTask{});
  EXPECT_EQ(task.inputs.at(0).description, "it's \"z\"\n\u00e9");
  EXPECT_EQ(task.workloads.at(0).axes.at("wide"), 12);
  EXPECT_EQ(task.workloads.at(0).size, 12 * 2 * 2 + 12 * 4);
}

TEST_F(SuiteFormats, AWholeNumberMayHaveAPointOrQuotes) {
  const std::string clean = read_problem(sol(R"({"axes": {"n": 3}})")).source.text;
  EXPECT_EQ(read_problem(sol(R"({"axes": {"n": 3.0}})", {{"axes", {{"k", {{"value", "4"}}}}}})).source.text,
            clean);
  EXPECT_EQ(read_problem(sol(R"({"axes": {"n": "3"}})", {{"axes", {{"k", {{"value", 4.0}}}}}})).source.text,
            clean);
}

TEST_F(SuiteFormats, AFaultOfADefinitionOrAWorkloadNamesItsFileAndItsCause) {
  const auto reading = [&](const char* workloads, const char* changes = "{}") {
    return [=, this] { read_problem(sol(workloads, Json::parse(changes))); };
  };
  const char* good = R"({"axes": {"n": 1}})";
  EXPECT_THAT(reading("\n{\"axes\": {\"m\": 1}}"), refusal_with("workload.jsonl, line 2", "no axis 'm'"));
  EXPECT_THAT(reading("{}"), refusal_with("line 1", "axis n has no value"));
  EXPECT_THAT(reading("{\"axes\": "), refusal_with("line 1", "not JSON"));
  EXPECT_THAT(reading(R"({"axes": {"n": 7.5}})"), refusal_with("line 1", "whole number"));
  EXPECT_THAT(reading(R"({"axes": {"n": 1}, "inputs": {"a": {"type": "scalar"}}})"),
              refusal_with("input a", "'value'"));
  EXPECT_THAT(reading("version https://git-lfs.github.com/spec/v1\n"),
              refusal_with("workload.jsonl", "Git LFS"));
  EXPECT_THAT(reading(""), refusal_with("012_scale", "no workload"));
  EXPECT_THAT(reading(good, R"({"inputs": {"z": {"shape": ["q"]}}})"),
              refusal_with("definition.json: z", "axis 'q'"));
  EXPECT_THAT(reading(good, R"({"inputs": {"z": {"dtype": "float3"}}})"),
              refusal_with("definition.json", "float3"));
  EXPECT_THAT(reading(good, R"({"reference": null})"), refusal_with("definition.json", "'reference'"));
  EXPECT_THAT(reading(good, R"x({"axes": {"wide": {"expression": "exit(1)"}}})x"),
              refusal_with("axis wide", "no axis 'exit'"));
}

TEST_F(SuiteFormats, FlashInfersWorkloadsAreFoundByTheNameInsideThem) {
  const base::Path file = put("definitions/ops/other_name.json", definition.dump());
  EXPECT_THAT([&] { read_problem(file); }, refusal_with("other_name.json", "no line under"));
  put("workloads/deep/any.jsonl", R"({"definition": "scale_2", "workload": {"axes": {"unknown": 1}}}
{"definition": "scale", "workload": {"axes": {"n": 2}, "inputs": {"z": {"type": "safetensors", "path": "./blob/z", "tensor_key": "z"}}}})");
  const SuiteTask task = task_in(read_problem(file).source).value_or(SuiteTask{});
  EXPECT_EQ(task.suite, SuiteKind::FlashInfer);
  ASSERT_EQ(task.workloads.size(), 1);
  EXPECT_EQ(task.workloads[0].blobs.at("z"), root.path() / "blob/z");
}

TEST_F(SuiteFormats, ProblemsAreListedAndChosenByName) {
  const char* good = R"({"axes": {"n": 1}})";
  const base::Path second = sol(good);
  const base::Path quant = sol(good, Json::object(), "Quant/012_narrow");
  const Suite suite(root.path());
  EXPECT_EQ(suite.find(2, 12).path, second);
  const auto named = [&](const char* name) {
    std::vector<base::Path> paths;
    for (const SuiteProblem& one : problems_named(suite.all_problems(), name)) paths.push_back(one.path);
    return paths;
  };
  EXPECT_THAT(named("012"), ElementsAre(second, quant));
  for (const char* name : {"Quant", "Quant/012", "012_narrow", "Quant/012_narrow/"})
    EXPECT_THAT(named(name), ElementsAre(quant)) << name;
  EXPECT_THAT([&] { named("012_narow"); }, refusal_with("did you mean", "012_narrow"));
}

TEST(ChooseWorkloads, TakesEachKindOfChoice) {
  SuiteTask all{.name = "p"};
  all.workloads = {{.number = 1, .id = "12345678-aa", .label = "n=4 k=1", .size = 4},
                   {.number = 2, .id = "ab12", .label = "n=44 k=1", .size = 9},
                   {.number = 3, .id = "test.1", .label = "n=1 k=2", .timed = false, .size = 1},
                   {.number = 4, .id = "test.12", .label = "n=2 k=2", .timed = false, .size = 2}};
  const auto numbers = [&](const std::vector<std::string>& choices) {
    SuiteTask task = all;
    choose_workloads(task, choices);
    EXPECT_TRUE(task.workloads.front().timed);
    std::vector<int> kept;
    for (const Workload& workload : task.workloads) kept.push_back(workload.number);
    return kept;
  };
  EXPECT_THAT(numbers({"4, 1-2"}), ElementsAre(1, 2, 4));
  EXPECT_THAT(numbers({"smallest", "largest"}), ElementsAre(2, 3));
  EXPECT_THAT(numbers({"n=4"}), ElementsAre(1));
  EXPECT_THAT(numbers({"12345678,ab"}), ElementsAre(1, 2));
  EXPECT_THAT(numbers({"test.1"}), ElementsAre(3));
  EXPECT_THAT(numbers({"tests"}), ElementsAre(3, 4));
  for (const char* none : {"5", "", "n=5", "1,x"})
    EXPECT_THAT([&] { numbers({none}); }, refusal_with("--workloads", "none of the 4"));
}

TEST_F(SuiteFormats, ABadSolutionNamesItsFileAndItsCause) {
  const auto reading = [&](const char* changes) {
    return [=, this] { solution_with(Json::parse(changes)); };
  };
  EXPECT_THAT(reading(R"({"definition": "other"})"),
              refusal_with("solution.json", "definition other", "is scale"));
  EXPECT_THAT(reading(R"({"sources": [{"path": "a/../../b.py"}]})"),
              refusal_with("solution.json", "leaves the bundle"));
  EXPECT_THAT(reading(R"({"sources": [{"path": "/b.py"}]})"), refusal_with("/b.py", "leaves the bundle"));
  EXPECT_THAT(reading(R"({"sources": [{"path": "a.py"}, {"path": "./a.py"}]})"),
              refusal_with("a.py", "twice"));
  EXPECT_THAT(reading(R"({"spec": {"entry_point": "b.py::run"}})"), refusal_with("b.py", "not among"));
  EXPECT_THAT(reading(R"({"spec": {"entry_point": "run"}})"),
              refusal_with("solution.json", "FILE::FUNCTION"));
  EXPECT_THAT([&] { read_source(put("empty.json", ""), entry); }, refusal_with("empty.json", "not JSON"));
}

TEST_F(SuiteFormats, EachDialectHasItsOwnDefaultsForCpp) {
  Json changes = Json::parse(R"({"spec": {"entry_point": "a.cu::run"},
                                 "sources": [{"path": "a.cu", "content": "x"}, {"path": "inner/b.cpp"},
                                             {"path": "c.h"}]})");
  const auto built = [&] { return solution_of(solution_with(changes).text).value_or(Solution{}); };
  EXPECT_EQ(built().binding, Binding::Torch);
  EXPECT_THAT(built().compiled, ElementsAre("a.cu"));
  EXPECT_THAT(built().cuda_cflags, ElementsAre());
  changes["spec"]["compile_options"] = {{"cflags", {"-O1"}}};
  EXPECT_THAT(built().cuda_cflags, ElementsAre("-O3", "--use_fast_math"));
  changes["spec"]["languages"] = nullptr;
  EXPECT_EQ(built().binding, Binding::TvmFfi);
  EXPECT_THAT(built().compiled, ElementsAre("a.cu", "inner/b.cpp"));
}

TEST_F(SuiteFormats, TheContestKitsFolderIsASolution) {
  put("kit/config.toml",
      "[solution]\nname = 'k'\ndefinition = 'scale'\n[build]\nlanguage = 'triton'\nentry_point = 'kernel'\n");
  put("kit/solution/triton/main.py", "def kernel(z, a, y):\n    pass\n");
  put("kit/solution/cuda/binding.py", "def kernel(z, a, y):\n    pass\n");
  const Solution solution = solution_of(read_source(root.path() / "kit", entry).text).value_or(Solution{});
  EXPECT_EQ(solution.entry_file + "::" + solution.function, "main.py::kernel");
}

TEST(Yaml, GivesScalarsTheirTypesAndFollowsAliases) {
  const Json json =
      parse_yaml_document("t", "a: &a {n: 1_000, on: False, s: \"7\", x: 0.5, w: y}\nb: {n: 2, <<: *a}\n");
  EXPECT_EQ(json["a"].dump(), R"({"n":1000,"on":false,"s":"7","x":0.5,"w":"y"})");
  EXPECT_EQ(json["b"]["n"], 2);
  EXPECT_EQ(json["b"]["x"], 0.5);
}

TEST(Yaml, RefusesWhatIsBrokenOrEndless) {
  EXPECT_THAT([] { parse_yaml_document("task.yml", "a: 1\nb: [\n"); },
              refusal_with("task.yml, line", "not YAML"));
  EXPECT_THAT([] { parse_yaml_document("task.yml", "a: &a [*a]\n"); },
              refusal_with("task.yml", "nests too deeply"));
  EXPECT_THAT([] { parse_yaml_document("task.yml", std::string(100'000, '[')); },
              refusal_with("task.yml", "YAML"));
  std::string laughs = "a0: &a0 [" + std::string(1000, 'x') + "]\n";
  for (int i = 1; i < 40; ++i) laughs += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT([&] { parse_yaml_document("task.yml", laughs); }, refusal_with("task.yml", "too large"));
}

}  // namespace
}  // namespace winnow::problem
