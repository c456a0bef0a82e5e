#include "lint/cuda_parser.hpp"

#if WINNOW_HAS_TREE_SITTER

#include <tree_sitter/api.h>

#include <algorithm>
#include <ctime>

#include "base/cancel.hpp"

extern "C" const TSLanguage* tree_sitter_cuda();

namespace winnow::lint {
namespace {

// Processor time, so that a busy machine does not change the findings.
double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

// Recovering from errors can take quadratic time. Sound code needs a tenth of this allowance.
TSTree* parse_within_allowance(TSParser* parser, std::string_view text) {
  double give_up_at = thread_seconds() + 0.05 + static_cast<double>(text.size()) * 2e-5;
  const TSInput input{.payload = &text,
                      .read =
                          [](void* payload, uint32_t offset, TSPoint, uint32_t* size) {
                            const std::string_view whole = *static_cast<std::string_view*>(payload);
                            const std::string_view rest =
                                whole.substr(std::min<std::size_t>(offset, whole.size()));
                            *size = static_cast<uint32_t>(rest.size());
                            return rest.data();
                          },
                      .encoding = TSInputEncodingUTF8};
  const TSParseOptions options{.payload = &give_up_at, .progress_callback = [](TSParseState* state) {
                                 return base::cancelled() ||
                                        thread_seconds() > *static_cast<double*>(state->payload);
                               }};
  return ts_parser_parse_with_options(parser, nullptr, input, options);
}

void copy_nodes(TSNode root, const LocatedText& places, Tree& tree) {
  TSTreeCursor cursor = ts_tree_cursor_new(root);
  const std::unique_ptr<TSTreeCursor, decltype(&ts_tree_cursor_delete)> owner(&cursor, ts_tree_cursor_delete);
  TreeBuilder builder(tree);
  for (std::size_t depth = 0;;) {
    const TSNode node = ts_tree_cursor_current_node(&cursor);
    const char* field = ts_tree_cursor_current_field_name(&cursor);
    const std::string_view kind = ts_node_type(node);
    const std::size_t start = ts_node_start_byte(node);
    const std::string_view text =
        std::string_view(*tree.storage).substr(start, ts_node_end_byte(node) - start);
    const bool wanted = ts_node_is_named(node) || field != nullptr || kind.starts_with("__");
    if (wanted && builder.add(depth, {kind, field != nullptr ? field : "", text, places.line_at(start)}) &&
        ts_tree_cursor_goto_first_child(&cursor)) {
      ++depth;
      continue;
    }
    for (; !ts_tree_cursor_goto_next_sibling(&cursor); --depth) {
      if (!ts_tree_cursor_goto_parent(&cursor)) return;
    }
  }
}

}  // namespace

bool can_parse_cuda() { return true; }

Tree parse_cuda(LocatedText code) {
  Tree tree;
  tree.storage = std::make_unique<const std::string>(std::move(code.text));
  const std::unique_ptr<TSParser, decltype(&ts_parser_delete)> parser(ts_parser_new(), ts_parser_delete);
  ts_parser_set_language(parser.get(), tree_sitter_cuda());
  const std::unique_ptr<TSTree, decltype(&ts_tree_delete)> parsed(
      parse_within_allowance(parser.get(), *tree.storage), ts_tree_delete);
  base::throw_if_cancelled();
  if (parsed) {
    copy_nodes(ts_tree_root_node(parsed.get()), code, tree);
  } else {
    tree.cut_at_line = code.line_at(0);
  }
  return tree;
}

}  // namespace winnow::lint

#else

namespace winnow::lint {

bool can_parse_cuda() { return false; }

Tree parse_cuda(LocatedText code) { return {.cut_at_line = code.line_at(0)}; }

}  // namespace winnow::lint

#endif
