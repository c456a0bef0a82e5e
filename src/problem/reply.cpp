#include "problem/reply.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/words.hpp"
#include "problem/source_file.hpp"

namespace winnow::problem {
namespace {

constexpr auto kNowhere = std::string_view::npos;
constexpr std::string_view kBackticks = "```";
constexpr std::string_view kTildes = "~~~";
constexpr std::string_view kEndOfThoughts = "</think>";
constexpr std::string_view kAnswer = "<answer>";
constexpr std::string_view kEndOfAnswer = "</answer>";

// Of the Python string that `text` starts with. A quote that is never closed is prose, and stands alone.
std::size_t string_length(std::string_view text) {
  const std::string_view quote = text.substr(0, base::starts_with_any(text, {"'''", "\"\"\""}) ? 3 : 1);
  for (std::size_t at = quote.size(); at < text.size(); at += text[at] == '\\' ? 2 : 1) {
    if (text.substr(at).starts_with(quote)) return at + quote.size();
    if (text[at] == '\n' && quote.size() == 1) break;
  }
  return quote.size();
}

// Python has these marks only in strings and comments.
bool is_reply(std::string_view text) {
  while (!text.empty() && !base::starts_with_any(text, {kBackticks, "\n~~~", kEndOfThoughts, kEndOfAnswer})) {
    const char first = text.front();
    const std::size_t length = first == '#'                    ? text.find('\n')
                               : first == '"' || first == '\'' ? string_length(text)
                               : first == '\\'                 ? 2
                                                               : 1;
    text.remove_prefix(std::min(length, text.size()));
  }
  return !text.empty();
}

bool has_closing_tag(std::string_view text) {
  return base::contains(text, kEndOfThoughts) || base::contains(text, kEndOfAnswer);
}

std::string from_on_its_lines(std::string_view text, std::size_t start) {
  return std::string(std::ranges::count(text.substr(0, start), '\n'), '\n').append(text.substr(start));
}

// A reasoning model's drafts stand before `</think>`, often with no fence around them.
std::string after_thoughts(std::string_view text) {
  const std::size_t end = text.rfind(kEndOfThoughts);
  return from_on_its_lines(text, end == kNowhere ? 0 : end + kEndOfThoughts.size());
}

std::string within_answer_tags(std::string_view text) {
  const std::size_t end = text.rfind(kEndOfAnswer);
  const std::size_t start = end == kNowhere ? kNowhere : text.rfind(kAnswer, end);
  return from_on_its_lines(text.substr(0, end), start == kNowhere ? 0 : start + kAnswer.size());
}

struct Fence {
  std::string_view mark;
  std::size_t margin = 0;  // As in an item of a list.
};

std::size_t indent_of(std::string_view line) { return std::min(line.find_first_not_of(' '), line.size()); }

std::optional<Fence> opening_fence(std::string_view line) {
  const std::string_view words = base::trim(line);
  if (words.starts_with(kBackticks)) return Fence{kBackticks, indent_of(line)};
  // A longer run of tildes is a rule.
  if (words == kTildes || (words.starts_with(kTildes) && base::is_identifier(words.substr(kTildes.size()))))
    return Fence{kTildes, indent_of(line)};
  // Markdown has no fence at the end of a sentence, but models write them.
  const std::size_t mark = words.find(kBackticks);
  if (mark != kNowhere && base::is_identifier(words.substr(mark + kBackticks.size())))
    return Fence{kBackticks};
  return std::nullopt;
}

struct Block {
  std::size_t lines_before = 0;
  std::string code;
};

std::vector<Block> fenced_blocks(std::string_view text) {
  std::vector<Block> blocks;
  std::optional<Fence> open;
  std::size_t line_number = 0;
  for (std::string_view line : base::split(text, '\n')) {
    ++line_number;
    if (open && indent_of(line) < std::min(open->margin, line.size())) open.reset();
    if (!open) {
      open = opening_fence(line);
      if (open) blocks.push_back({line_number, ""});
      continue;
    }
    line.remove_prefix(std::min(open->margin, line.size()));
    if (line.starts_with(open->mark)) {
      open.reset();
      continue;
    }
    // One on a line of its own, further in, belongs to a docstring.
    if (open->mark == kBackticks && line.ends_with(kBackticks) && base::trim(line) != kBackticks) {
      line.remove_suffix(kBackticks.size());
      open.reset();
    }
    blocks.back().code.append(line).push_back('\n');
  }
  return blocks;
}

bool defines_reference(std::string_view code, const EntryPoints& entry) {
  return base::contains("\n" + std::string(code), "\nclass " + entry.reference);
}

// The last block with the candidate's class, or else with the reference's.
std::optional<std::string> fenced_model(std::string_view text, const EntryPoints& entry) {
  const std::vector<Block> blocks = fenced_blocks(text);
  for (const auto defines : {defines_candidate, defines_reference}) {
    const auto last = std::find_if(blocks.rbegin(), blocks.rend(),
                                   [&](const Block& block) { return defines(block.code, entry); });
    if (last != blocks.rend()) return std::string(last->lines_before, '\n') + last->code;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> code_in_reply(std::string_view text, const EntryPoints& entry) {
  if (!is_reply(text)) return std::nullopt;
  // A tag in the code's own strings and comments ends nothing.
  if (has_closing_tag(text)) {
    if (auto code = fenced_model(text, entry); code && has_closing_tag(*code) && !is_reply(*code))
      return code;
  }
  const std::string said = after_thoughts(text);
  const std::string answer = within_answer_tags(said);
  for (const std::string_view part : {std::string_view(answer), std::string_view(said)}) {
    if (auto code = fenced_model(part, entry)) return code;
  }
  // It has no fence, or the prompt has opened one that it only closes.
  const std::string_view bare = std::string_view(answer).substr(0, answer.find("\n```"));
  return defines_candidate(bare, entry) || defines_reference(bare, entry) ? std::string(bare) + '\n' : said;
}

}  // namespace winnow::problem
