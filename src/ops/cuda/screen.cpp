#include "ops/cuda/screen.hpp"

#include <algorithm>
#include <chrono>

namespace winnow::ops::gpu {
namespace {

static_assert(kScreenBlocks * sizeof(Screened) <= Queue::kMailboxBytes);

// An idle GPU answers well within this. One that is busy or has failed is better left to the driver.
constexpr std::chrono::microseconds kLongestPoll{100};

int screen_blocks(const Graph& graph) {
  const std::int64_t items = std::max(graph.row_ptr.count, graph.col_idx.count);
  return static_cast<int>(std::min<std::int64_t>(divide_up(items, kScreenThreads), kScreenBlocks));
}

}  // namespace

Screen::Screen(const Queue& queue, const Graph& graph)
    : queue_(queue), mailbox_(queue.borrow_mailbox()), blocks_(screen_blocks(graph)) {
  const ScreenJob job{graph, static_cast<Screened*>(mailbox_)};
  for (int block = 0; block < blocks_; ++block) job.reports[block] = Screened::NotYet;
  queue.launch(Image::Graph, "csr_screen", {blocks_}, {kScreenThreads}, job);
}

bool Screen::passes() {
  const auto deadline = std::chrono::steady_clock::now() + kLongestPoll;
  while (count(Screened::NotYet) > 0) {
    if (std::chrono::steady_clock::now() < deadline) continue;
    queue_.wait();
    break;
  }
  const bool passed = count(Screened::Passed) == blocks_;
  queue_.return_mailbox(mailbox_);
  return passed;
}

int Screen::count(Screened report) const {
  const volatile Screened* reports = static_cast<Screened*>(mailbox_);
  return static_cast<int>(std::count(reports, reports + blocks_, report));
}

}  // namespace winnow::ops::gpu
