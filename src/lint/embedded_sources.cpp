#include "lint/embedded_sources.hpp"

#include <deque>

#include "lint/string_literal.hpp"
#include "lint/string_templates.hpp"

namespace winnow::lint {
namespace {

// `s = s + s` doubles a string on every line.
constexpr std::size_t kMaxCopiedBytes = std::size_t{32} << 20;
constexpr std::size_t kSpareSourceBytes = std::size_t{512} << 10;
constexpr std::string_view kRunTimeValue = "python_value";

// A string or a number; or a list, tuple or dictionary of such.
struct PythonValue {
  LocatedText text;
  std::vector<PythonValue*> items;  // Null where unknown.
  std::unordered_map<std::string, PythonValue*> named;
  bool is_collection = false;
  bool passed_on = false;  // To a function, a collection or a name that is read.
  bool absorbed = false;   // Into a larger string.
};

bool looks_like_cpp(std::string_view text) {
  return contains(text, "#define") || (contains(text, "(") && contains(text, "{") && contains(text, ";"));
}

// Reads a module from the top, and each function's body after the code around it. Names have no scopes, and
// an attribute goes by its last name.
class StringTracer {
 public:
  explicit StringTracer(const PythonModule& module) : module_(module) {}

  EmbeddedSources trace() {
    evaluate(module_.root());
    while (!functions_.empty()) {
      const Node& function = *functions_.front();
      functions_.pop_front();
      bind_parameters(function["args"]);
      evaluate_children(function);
    }
    std::size_t total = 0;
    for (PythonValue& value : values_) {
      if (!value.passed_on || value.absorbed || !looks_like_cpp(value.text.text)) continue;
      total += value.text.text.size();
      if (total <= kSpareSourceBytes + 2 * written_) {
        found_.texts.push_back(std::move(value.text));
      } else if (!found_.cut_at_line) {
        found_.cut_at_line = value.text.line_at(0);
      }
    }
    return std::move(found_);
  }

 private:
  PythonValue* evaluate(const Node& node) {
    if (node.is("Str") || node.is("JoinedStr")) return literal(node);
    if (node.is("Constant")) return constant(node);
    if (node.is("Name") || node.is("Attribute")) {
      evaluate_children(node);
      const auto bound = names_.find(node.text);
      return bound == names_.end() ? nullptr : bound->second;
    }
    if (one_of(node.kind, {"List", "Tuple", "Dict"})) return collection(node);
    if (node.is("BinOp")) return operate(node, node["left"], node["right"]);
    if (node.is("Call")) return call(node);
    if (node.is("IfExp")) {
      pass_on(evaluate(node["orelse"]));
      return evaluate(node["body"]);
    }
    if (node.is("AugAssign")) {
      bind(node["target"], operate(node, node["target"], node["value"]));
    } else if (one_of(node.kind, {"Assign", "AnnAssign", "NamedExpr"})) {
      assign(node);
    } else if (is_function(node)) {
      functions_.push_back(&node);
    } else if (node.is("Expr")) {
      evaluate(node["value"]);  // A docstring goes nowhere.
    } else {
      evaluate_children(node);
    }
    return nullptr;
  }

  void evaluate_children(const Node& node) {
    for (const Node& child : node.children) pass_on(evaluate(child));
  }

  static PythonValue* pass_on(PythonValue* value) {
    if (value != nullptr) value->passed_on = true;
    return value;
  }

  void assign(const Node& statement) {
    PythonValue* value = evaluate(statement["value"]);
    const std::vector<const Node*> targets = assigned_by(statement);
    const bool unpacked = value != nullptr && !statement["targets"]["elts"].kind.empty();
    for (std::size_t i = 0; i < targets.size(); ++i) {
      bind(*targets[i], !unpacked ? value : (i < value->items.size() ? value->items[i] : nullptr));
    }
  }

  void bind(const Node& target, PythonValue* value) {
    if (target.is("Subscript") || module_.reads(target.text)) pass_on(value);
    names_[target.text] = value;
  }

  void bind_parameters(const Node& parameters) {
    for (const Node& parameter : parameters.children) {
      if (parameter.is("arg")) names_.erase(parameter.text);
    }
  }

  PythonValue* make(LocatedText text) { return &values_.emplace_back(PythonValue{.text = std::move(text)}); }

  bool afford(std::size_t bytes, int line) {
    copied_ += bytes;
    if (copied_ > kMaxCopiedBytes && !found_.cut_at_line) found_.cut_at_line = line;
    return copied_ <= kMaxCopiedBytes;
  }

  static bool is_text(const PythonValue* value) { return value != nullptr && !value->is_collection; }

  // A word or a number takes the line of the place where it is put, and a piece of code keeps its own.
  void insert(PythonValue* value, int line, LocatedText& out) {
    if (!is_text(value)) {
      if (afford(kRunTimeValue.size(), line)) out.append(kRunTimeValue, line);
    } else if (afford(value->text.text.size(), line)) {
      const bool is_code = value->text.text.find_first_of(";\n(") != std::string::npos;
      is_code ? out.append(value->text) : out.append(value->text.text, line);
      value->absorbed = true;
    }
  }

  PythonValue* literal(const Node& node) {
    written_ += node.text.size();
    std::vector<LocatedText> parts = read_string_literal(node.text, node.line);
    LocatedText text = std::move(parts[0]);
    std::size_t next = 1;
    for (const Node& field : node.children) {
      if (!field.is("FormattedValue") || next >= parts.size()) continue;
      insert(evaluate(field["value"]), text.line_at(text.text.size()), text);
      text.append(parts[next++]);
    }
    return make(std::move(text));
  }

  PythonValue* constant(const Node& node) {
    if (node.text.empty() || node.text[0] < '0' || node.text[0] > '9') return nullptr;
    PythonValue* number = make({});
    number->text.append(node.text, node.line);
    numbers_.insert(number);
    return number;
  }

  // Also gathers the arguments of a call.
  PythonValue* collection(const Node& node) {
    PythonValue gathered{.is_collection = true};
    const std::vector<const Node*> keys = node.all("keys");
    std::size_t next_key = 0;
    for (const Node& child : node.children) {
      if (child.field == "func" || child.field == "keys") continue;
      PythonValue* item = pass_on(evaluate(child.is("keyword") ? child["value"] : child));
      if (child.is("keyword") && child.text.empty() && item != nullptr) {
        if (afford(64 * item->named.size(), child.line)) gathered.named = item->named;
      } else if (child.is("keyword")) {
        gathered.named[std::string(child.text)] = item;
      } else if (next_key < keys.size()) {
        const Node& key = *keys[next_key++];
        if (key.is("Str")) gathered.named[read_string_literal(key.text, key.line)[0].text] = item;
      } else {
        gathered.items.push_back(item);
      }
    }
    return &values_.emplace_back(std::move(gathered));
  }

  FillField fields_from(PythonValue* arguments) {
    return [this, arguments](std::string_view key, int line, LocatedText& out) {
      PythonValue* value = arguments;
      if (arguments != nullptr && arguments->is_collection) {
        const std::string name(key);
        const auto named = arguments->named.find(name);
        const bool positional = name[0] >= '0' && name[0] <= '9';
        const std::size_t position = positional ? std::strtoul(name.c_str(), nullptr, 10) : SIZE_MAX;
        value = position < arguments->items.size() ? arguments->items[position] : nullptr;
        if (named != arguments->named.end()) value = named->second;
      }
      insert(value, line, out);
    };
  }

  // Takes the string as a template, unless that costs too much.
  bool consume(PythonValue& pattern, int line) {
    if (!afford(pattern.text.text.size(), line)) return false;
    return pattern.absorbed = true;
  }

  PythonValue* operate(const Node& operation, const Node& left_node, const Node& right_node) {
    PythonValue* left = pass_on(evaluate(left_node));
    PythonValue* right = pass_on(evaluate(right_node));
    const auto is_string = [&](const PythonValue* value) {
      return is_text(value) && !numbers_.contains(value);
    };
    if (operation.text == "Mod" && is_string(left) && consume(*left, operation.line)) {
      return make(fill_percents(left->text, fields_from(right)));
    }
    if (operation.text != "Add" || (!is_string(left) && !is_string(right))) return nullptr;
    LocatedText sum;
    for (PythonValue* part : {left, right}) insert_piece(part, operation.line, sum);
    return make(std::move(sum));
  }

  // An unknown piece at the start of a line is most likely whole declarations, which are better left out.
  void insert_piece(PythonValue* piece, int line, LocatedText& out) {
    if (is_text(piece) || (!out.text.empty() && !out.text.ends_with('\n'))) insert(piece, line, out);
  }

  PythonValue* call(const Node& node) {
    const Node& callee = node["func"];
    PythonValue* object = pass_on(evaluate(callee.is("Attribute") ? callee["value"] : callee));
    PythonValue* arguments = collection(node);
    PythonValue* first = arguments->items.empty() ? nullptr : arguments->items[0];
    if (one_of(callee.text, {"dedent", "cleandoc", "indent", "Template", "str", "int"})) return first;
    if (callee.text == "dict") return arguments;
    if (object == nullptr || !callee.is("Attribute")) return nullptr;
    if (object->is_collection && callee.text == "append") object->items.push_back(first);
    if (object->is_collection) return nullptr;
    if (one_of(callee.text, {"strip", "lstrip", "rstrip", "encode", "decode"})) return object;
    if (callee.text == "join") return join(*object, first, node.line);

    const bool takes_mapping = first != nullptr && !first->named.empty() && callee.text != "format";
    const FillField fields = fields_from(takes_mapping ? first : arguments);
    if (callee.text.starts_with("format") && consume(*object, node.line)) {
      return make(fill_braces(object->text, fields));
    }
    if (callee.text.ends_with("substitute") && consume(*object, node.line)) {
      return make(fill_dollars(object->text, fields));
    }
    if (callee.text != "replace" || arguments->items.size() < 2) return nullptr;
    if (!is_text(first) || !consume(*object, node.line)) return object;
    return make(fill_marks(object->text, first->text.text, fields_from(arguments->items[1])));
  }

  PythonValue* join(PythonValue& separator, PythonValue* list, int line) {
    if (list == nullptr || !list->is_collection || !afford(8 * list->items.size(), line)) return nullptr;
    LocatedText joined;
    for (std::size_t i = 0; i < list->items.size(); ++i) {
      if (i > 0) insert(&separator, line, joined);
      insert_piece(list->items[i], line, joined);
    }
    return make(std::move(joined));
  }

  const PythonModule& module_;
  std::deque<PythonValue> values_;
  std::unordered_set<const PythonValue*> numbers_;
  std::unordered_map<std::string_view, PythonValue*> names_;
  std::deque<const Node*> functions_;
  std::size_t written_ = 0;
  std::size_t copied_ = 0;
  EmbeddedSources found_;
};

}  // namespace

EmbeddedSources find_embedded_sources(const PythonModule& module) { return StringTracer(module).trace(); }

}  // namespace winnow::lint
