#include "compat/changes.hpp"

#include <fmt/core.h>

#include "base/names.hpp"
#include "base/text.hpp"

namespace winnow::compat {
namespace {

Json identify(const Sample& sample) {
  return {{"file", sample.name()},
          {"level", sample.level},
          {"problem_id", sample.problem_id},
          {"sample_id", sample.sample_id}};
}

Json change_of(const Case& one, const EarlierVerdict& earlier) {
  Json change = identify(one.sample);
  const auto rejected = earlier.compiled ? judge::Verdict::Incorrect : judge::Verdict::BuildError;
  change["was"] = base::name_of(earlier.correct ? judge::Verdict::Correct : rejected);
  change["now"] = base::name_of(one.evaluation.verdict);
  if (one.correct()) {
    change["code"] = nullptr;
    change["reason"] = "it passes every check; the run had recorded " +
                       (earlier.reason.empty() ? "no reason" : "this: " + earlier.reason);
  } else {
    const judge::Finding& rejection = one.evaluation.findings.at(0);
    change["code"] = base::name_of(rejection.code);
    change["reason"] = rejection.message;
  }
  return change;
}

std::string indented(const Json& message) {
  const std::string text = base::shorten(message.get<std::string>(), 600);
  std::string lines;
  for (const std::string_view line : base::split(text, '\n')) lines += fmt::format("    {}\n", line);
  return lines;
}

std::string count_lines(const Json& document) {
  const auto count = [&](const char* key) { return document.at("counts").at(key).get<std::size_t>(); };
  std::string text = fmt::format("{} of {} samples are correct", count("correct"), count("samples"));
  if (count("compared") == 0) {
    text += "; the run has no verdicts to compare with\n";
  } else {
    text += fmt::format("; of the {} with an earlier verdict, {} were, and {} changed\n", count("compared"),
                        count("were_correct"), document.at("changed").size());
  }
  if (count("no_kernel") > 0) text += fmt::format("without a kernel: {}\n", count("no_kernel"));
  if (const std::size_t left = document.at("not_judged").size(); left > 0)
    text += fmt::format("not judged, and so missing from the results: {}\n", left);
  if (count("restored") > 0)
    text +=
        fmt::format("taken from an earlier rejudging: {} (--again judges them anew)\n", count("restored"));
  return text;
}

}  // namespace

Json list_changes(const std::vector<Case>& cases) {
  const auto compared = [](const Case& one) { return one.has_verdict() && one.sample.earlier.has_value(); };
  const auto count = [&](const auto& counts) { return std::ranges::count_if(cases, counts); };
  Json changed = Json::array();
  Json not_judged = Json::array();
  std::size_t were_correct = 0;
  for (const Case& one : cases) {
    if (!one.has_verdict()) {
      not_judged.push_back(identify(one.sample));
      not_judged.back().update({{"fault", one.state == Case::State::MachineFailed ? "machine" : "input"},
                                {"reason", one.obstacle}});
    } else if (const auto& earlier = one.sample.earlier) {
      were_correct += earlier->correct ? 1 : 0;
      if (earlier->correct != one.correct()) changed.push_back(change_of(one, *earlier));
    }
  }
  return {{"counts",
           {{"samples", cases.size()},
            {"correct", count(&Case::correct)},
            {"no_kernel", count([](const Case& one) { return one.state == Case::State::NoKernel; })},
            {"compared", count(compared)},
            {"were_correct", were_correct}}},
          {"changed", changed},
          {"not_judged", not_judged}};
}

std::string render_changes(const Json& document) {
  const auto word = [](const Json& entry, const char* key) { return entry.at(key).get<std::string>(); };
  std::string text;
  for (const Json& change : document.at("changed")) {
    const std::string code = change.at("code").is_null() ? "" : " [" + word(change, "code") + "]";
    text += fmt::format("{}: {} -> {}{}\n{}", word(change, "file"), word(change, "was"), word(change, "now"),
                        code, indented(change.at("reason")));
  }
  for (const Json& entry : document.at("not_judged"))
    text += fmt::format("{}: not judged\n{}", word(entry, "file"), indented(entry.at("reason")));
  for (const Json& warning : document.at("warnings")) text += "warning: " + warning.get<std::string>() + '\n';
  text += (text.empty() ? "" : "\n") + count_lines(document);
  for (const Json& path : document.at("results")) text += "wrote " + path.get<std::string>() + '\n';
  return base::printable(text);
}

}  // namespace winnow::compat
