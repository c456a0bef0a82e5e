#include <fmt/core.h>

#include "lint/number_types.hpp"
#include "lint/rules/rules.hpp"

namespace winnow::lint {
namespace {

constexpr double kNarrowLimit = 2147483648.0;
// Outputs and offsets in bytes can be many times the largest input.
constexpr double kSafelySmall = kNarrowLimit / 16;

constexpr const char* kWidenFirst =
    "Use int64_t for sizes and offsets, and widen before multiplying: `(int64_t)row * width + column`.";

bool is_product_of_variables(const Node& node) {
  return node.is("binary_expression") && node["operator"].text == "*" && !node["left"].is("number_literal") &&
         !node["right"].is("number_literal");
}

class IndexReader {
 public:
  explicit IndexReader(const NativeFunction& function) : types_(function) {
    for (const Node& parameter : function.parameters->children) {
      const Declared declared = declared_by(parameter["declarator"]);
      if (declared.is_pointer) tensors_.insert(declared.name);
    }
    read(function.body());
  }

  // A 32-bit product that is then kept in 64 bits: the author expects large sizes, and the product wraps.
  const Node* widened_too_late() const { return widened_too_late_; }
  // An offset into a tensor that is all 32-bit. A function that has a 64-bit one is taken to know which of
  // its tensors are large.
  const Node* narrow_offset() const { return has_wide_offset_ ? nullptr : narrow_offset_; }
  const Node* narrow_count() const { return narrow_count_; }

 private:
  // Says whether the expression holds a product, or a variable made from one.
  bool read(const Node& node) {
    bool has_product =
        is_product_of_variables(node) || (node.is("identifier") && products_.contains(node.text));
    const NumberType declared_type = node.is("declaration") ? type_named(node["type"]) : NumberType::Unknown;
    for (const Node& child : node.children) {
      const bool in_child = read(child);
      has_product = has_product || in_child;
      if (!child.is("init_declarator") || !child["declarator"].is("identifier")) continue;
      if (in_child) products_.insert(child["declarator"].text);
      note_conversion(declared_type, child["value"]);
    }
    if (node.is("assignment_expression")) note_conversion(types_.of(node["left"]), node["right"]);
    if (node.is("cast_expression")) note_conversion(types_.of(node), node["value"]);
    if (called_name(node) == "static_cast") note_conversion(types_.of(node), node["arguments"].last());
    if (node.is("subscript_expression")) note_offset(node["argument"], node["indices"].last(), has_product);
    if (one_of(node["operator"].text, {"+", "+="})) note_offset(node["left"], node["right"], has_product);
    return has_product;
  }

  static bool multiplies_variables(const Node& expression) {
    const Node& node = without_parentheses(expression);
    // The stride of a grid-stride loop is far below the limit.
    if (is_product_of_variables(node))
      return !node["left"].text.starts_with("gridDim") && !node["right"].text.starts_with("gridDim");
    return node.is("binary_expression") && node["operator"].text == "+" &&
           (multiplies_variables(node["left"]) || multiplies_variables(node["right"]));
  }

  void note_conversion(NumberType to, const Node& value) {
    if (to == NumberType::Narrow && called_name(value) == "numel" && narrow_count_ == nullptr)
      narrow_count_ = &value;
    if (to == NumberType::Wide && types_.of(value) == NumberType::Narrow && widened_too_late_ == nullptr &&
        multiplies_variables(value)) {
      widened_too_late_ = &value;
    }
  }

  void note_offset(const Node& pointer, const Node& offset, bool has_product) {
    if (!pointer.is("identifier") || !tensors_.contains(pointer.text)) return;
    const NumberType type = types_.of(offset);
    has_wide_offset_ = has_wide_offset_ || type == NumberType::Wide;
    if (type == NumberType::Narrow && has_product && narrow_offset_ == nullptr) narrow_offset_ = &offset;
  }

  NumberTypes types_;
  std::unordered_set<std::string_view> tensors_;
  std::unordered_set<std::string_view> products_;
  const Node* widened_too_late_ = nullptr;
  const Node* narrow_offset_ = nullptr;
  const Node* narrow_count_ = nullptr;
  bool has_wide_offset_ = false;
};

}  // namespace

void check_index_width(const NativeCode& code, const ProblemFacts* problem, Findings& findings) {
  const double largest = problem != nullptr ? problem->largest_input : 0;
  if (largest > 0 && largest < kSafelySmall) return;
  const auto report = [&](const Node& place, Severity severity, std::string message) {
    findings.push_back({Code::IndexOverflow, severity, std::move(message), place.line, kWidenFirst});
  };
  bool noted = false;
  for (const NativeFunction& function : code.functions()) {
    const IndexReader reader(function);
    const Node* offset = reader.narrow_offset();
    const Node* count = reader.narrow_count();
    if (const Node* product = reader.widened_too_late()) {
      report(*product, Severity::Warning,
             "this product is computed in 32 bits, and widened only after it has wrapped");
    } else if (largest >= kNarrowLimit && (offset != nullptr || count != nullptr)) {
      report(offset != nullptr ? *offset : *count, Severity::Warning,
             fmt::format("this {} has 32 bits, but an input of the problem can have {:.0f} elements",
                         offset != nullptr ? "offset" : "count of elements", largest));
    } else if (problem == nullptr && offset != nullptr && !noted) {
      noted = true;
      report(*offset, Severity::Note,
             "this offset has 32 bits, which is enough only below 2^31 elements; give --problem to have "
             "its sizes checked");
    }
  }
}

}  // namespace winnow::lint
