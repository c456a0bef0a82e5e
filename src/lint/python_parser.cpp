#include "lint/python_parser.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "sandbox/process.hpp"

namespace winnow::lint {
namespace {

// A line of dump_syntax.py's output.
class DumpLine {
 public:
  explicit DumpLine(std::string_view line) : rest_(line) {}

  std::string_view word() {
    const std::string_view first = rest_.substr(0, rest_.find(' '));
    rest_.remove_prefix(std::min(rest_.size(), first.size() + 1));
    return first;
  }

  std::size_t number() { return base::leading_number(word()); }
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

Tree read_dump(std::string dump, std::string_view source) {
  const auto source_lines = base::split(source, '\n');
  // Before Python 3.12, places inside an f-string are only approximate.
  const auto offset = [&](std::size_t line, std::size_t column) {
    if (line == 0 || line > source_lines.size()) return source.size();
    return std::min<std::size_t>(source_lines[line - 1].data() - source.data() + column, source.size());
  };
  Tree tree;
  tree.storage = std::make_unique<const std::string>(std::move(dump));
  TreeBuilder builder(tree);
  for (const std::string_view text : base::split(*tree.storage, '\n')) {
    DumpLine line(text);
    const std::size_t depth = line.number();
    Node node{.kind = line.word(), .field = line.word()};
    node.line = static_cast<int>(line.number());
    const std::size_t start = offset(node.line, line.number());
    const std::size_t end_line = line.number();
    const std::size_t end = std::max(start, offset(end_line, line.number()));
    node.text = node.is("Str") || node.is("JoinedStr") ? source.substr(start, end - start) : line.rest();
    builder.add(depth, std::move(node));
  }
  return tree;
}

}  // namespace

base::Result<Tree, PythonSyntaxError> parse_python(const base::Installation& installation,
                                                   const std::string& source) {
  // No node takes 128 bytes more than its share of the source, and there is at most about one for each byte.
  sandbox::Completion done =
      sandbox::run(installation, {.arguments = {installation.python.string(), "-I", "-S", "-W", "ignore",
                                                (installation.package / "dump_syntax.py").string()},
                                  .input = source,
                                  .timeout_seconds = 300,
                                  .max_output_bytes = 4096 + 128 * source.size()});
  if (done.succeeded() && done.output.starts_with("error ")) {
    DumpLine line(done.output);
    line.word();
    return PythonSyntaxError{static_cast<int>(line.number()), std::string(line.rest())};
  }
  // The loader may have printed a warning first.
  const std::size_t start = done.output.find("0 Module root ");
  if (!done.succeeded() || start == std::string::npos) {
    const bool late = done.ending == sandbox::Completion::Ending::TimedOut;
    throw base::MachineError("cannot run Python's parser: " +
                             (late ? "it ran out of time" : base::shorten(done.output, 1000)));
  }
  done.output.erase(0, start);
  return read_dump(std::move(done.output), source);
}

}  // namespace winnow::lint
