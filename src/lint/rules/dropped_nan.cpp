#include <fmt/core.h>

#include "base/text.hpp"
#include "lint/number_types.hpp"
#include "lint/rules/rules.hpp"

namespace winnow::lint {
namespace {

bool tests_for_nan(const Node& node) {
  const bool compares_with_itself = node.is("binary_expression") &&
                                    one_of(node["operator"].text, {"!=", "=="}) &&
                                    node["left"].text == node["right"].text;
  return compares_with_itself || contains(called_name(node), "isnan");
}

// Tuned kernels bring their own, such as `fast_exp`, or `ex2` around the instruction.
bool names_an_exponential(std::string_view name) {
  return std::ranges::any_of(base::split(name, '_'), [](std::string_view word) {
    return one_of(word, {"exp", "expf", "exp2", "exp2f", "ex2", "hexp", "hexp2", "h2exp", "h2exp2"});
  });
}

bool subtracts(const Node& node) {
  if (one_of(called_name(node), {"fma", "fmaf", "__fmaf_rn"}))
    return node["arguments"].last().text.starts_with('-');
  return node.is("binary_expression") && node["operator"].text == "-";
}

bool is_shifted_exponential(const Node& node) {
  return names_an_exponential(called_name(node)) && find_node(node["arguments"].last(), subtracts);
}

bool is_literal(const Node& node) {
  return node.is("number_literal") || (node.is("cast_expression") && is_literal(node["value"]));
}

// Follows a value through a function, to see whether a NaN that fmaxf dropped comes back, as it does in
// `x * fminf(fmaxf(x + 3, 0), 6)` and in `fmaxf(x, 0.01f * x)`.
class NanFollower {
 public:
  NanFollower(const NativeCode& code, const NativeFunction& function)
      : code_(code),
        function_(function),
        types_(function),
        is_softmax_(find_node(function.body(), is_shifted_exponential) != nullptr) {}

  const Node* first_loss() {
    follow(function_.body());
    for (const Loss& loss : losses_) {
      if (!loss.restored) return loss.call;
    }
    return nullptr;
  }

 private:
  // What a NaN in `origin`, a variable or a load, does to an expression.
  struct Flow {
    std::string_view origin;
    std::optional<std::size_t> loss;  // Nothing if the NaN is still there.
  };
  struct Loss {
    const Node* call;
    bool restored = false;
  };

  // In device code, `max` and `min` of floats are fmaxf and fminf.
  bool drops_nan(const Node& call) const {
    const std::string_view name = called_name(call);
    if (!code_.overloads(name).empty()) return false;
    if (one_of(name, {"fmaxf", "fminf", "fmax", "fmin", "__hmax", "__hmin", "__hmax2", "__hmin2"}))
      return true;
    const Node& arguments = call["arguments"];
    return function_.on_device && (name == "max" || name == "min") && call["function"].is("identifier") &&
           (types_.of(arguments.child(0)) == NumberType::Floating ||
            types_.of(arguments.last()) == NumberType::Floating);
  }

  Flow follow(const Node& node) {
    if (node.is("identifier") || node.is("subscript_expression") || node.is("field_expression")) {
      const auto known = variables_.find(node.text);
      return known == variables_.end() ? Flow{node.text} : known->second;
    }
    if (node.is("init_declarator")) return variables_[node["declarator"].text] = follow(node["value"]);
    if (node.is("assignment_expression")) {
      const Flow value = follow(node["right"]);
      const Flow flow = node["operator"].text == "=" ? value : combine(follow(node["left"]), value);
      return variables_[node["left"].text] = flow;
    }
    if (drops_nan(node)) return follow_pick(node);
    Flow flow;
    for (const Node& child : node.children) {
      if (child.field == "function") continue;
      const Flow part = follow(child);
      flow = node.is("binary_expression") ? combine(flow, part) : (flow.origin.empty() ? part : flow);
    }
    return flow;
  }

  Flow combine(const Flow& left, const Flow& right) {
    if (left.origin != right.origin) return left.origin.empty() ? right : left;
    if (left.loss.has_value() == right.loss.has_value()) return left;
    losses_[left.loss ? *left.loss : *right.loss].restored = true;
    return {left.origin};
  }

  Flow follow_pick(const Node& call) {
    const Node& arguments = call["arguments"];
    const Flow first = follow(arguments.child(0));
    const Flow second = follow(arguments.child(1));
    if (first.origin == second.origin) return first;
    // The running maximum of a softmax loses nothing: the NaN comes back in `exp(x - maximum)`.
    const bool clamps = is_literal(arguments.child(0)) || is_literal(arguments.child(1));
    if (is_softmax_ && !clamps) return {};
    Flow flow = first.origin.empty() ? second : first;
    if (flow.loss && clamps && !losses_[*flow.loss].restored) return flow;
    flow.loss = losses_.size();
    losses_.push_back({&call});
    return flow;
  }

  const NativeCode& code_;
  const NativeFunction& function_;
  NumberTypes types_;
  bool is_softmax_;
  std::unordered_map<std::string_view, Flow> variables_;
  std::vector<Loss> losses_;
};

}  // namespace

void check_dropped_nan(const NativeCode& code, const ProblemFacts* problem, Findings& findings) {
  if (problem != nullptr && !problem->keeps_nan) return;
  for (const NativeFunction& function : code.functions()) {
    if (find_node(function.body(), tests_for_nan) != nullptr) continue;
    const Node* call = NanFollower(code, function).first_loss();
    if (call == nullptr) continue;
    findings.push_back({Code::NanDropped, Severity::Warning,
                        fmt::format("when one operand is NaN, `{}` gives the other, whereas PyTorch's max, "
                                    "min, clamp and relu give NaN",
                                    called_name(*call)),
                        call->line,
                        "Write the maximum as `(a > b || a != a) ? a : b`, the minimum likewise, and ReLU as "
                        "`x < 0 ? 0 : x`."});
  }
}

}  // namespace winnow::lint
