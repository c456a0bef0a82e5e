#pragma once

#include "ops/cuda/jobs.hpp"
#include "ops/cuda/queue.hpp"

namespace winnow::ops::gpu {

// A ScreenJob under way, for a graph that has rows. One that is dropped without an answer never returns its
// mailbox, since the kernel may yet write there.
class Screen {
 public:
  Screen(const Queue& queue, const Graph& graph);
  Screen(const Screen&) = delete;

  // Waits for the answer. Call it once.
  bool passes();

 private:
  int count(Screened report) const;

  const Queue& queue_;
  void* mailbox_;
  int blocks_;
};

}  // namespace winnow::ops::gpu
