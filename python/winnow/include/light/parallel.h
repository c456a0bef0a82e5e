// at::parallel_for on PyTorch's own OpenMP threads. As with PyTorch's header, it is serial without -fopenmp.
#pragma once

#include <light/core.h>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace at {
namespace internal {
constexpr int64_t GRAIN_SIZE = 32768;
}

inline namespace light {

WINNOW_API int get_num_threads();
WINNOW_API void set_num_threads(int count);
WINNOW_API bool in_parallel_region();
// The number of the chunk that this thread works on.
WINNOW_API int& current_chunk();

inline int get_thread_num() { return current_chunk(); }
inline int64_t divup(int64_t dividend, int64_t divisor) { return (dividend + divisor - 1) / divisor; }

template <typename Body>
void run_chunk(int chunk, int64_t begin, int64_t end, const Body& body) {
  struct Restore {
    int outer;
    ~Restore() { current_chunk() = outer; }
  } const restore{std::exchange(current_chunk(), chunk)};
  body(begin, end);
}

template <typename Body>
void parallel_for(int64_t begin, int64_t end, [[maybe_unused]] int64_t grain_size, const Body& body) {
  if (begin >= end) return;
#ifdef _OPENMP
  const int64_t count = end - begin;
  if (count > grain_size && count > 1 && !in_parallel_region() && get_num_threads() > 1) {
    std::exception_ptr failure;
#pragma omp parallel
    {
      int64_t chunks = omp_get_num_threads();
      if (grain_size > 0 && divup(count, grain_size) < chunks) chunks = divup(count, grain_size);
      const int64_t length = divup(count, chunks), first = begin + omp_get_thread_num() * length;
      try {
        if (first < end)
          run_chunk(omp_get_thread_num(), first, end - first < length ? end : first + length, body);
      } catch (...) {  // No exception may leave an OpenMP region. It is thrown again below.
#pragma omp critical(winnow_failure)
        failure = std::current_exception();
      }
    }
    if (failure) std::rethrow_exception(failure);
    return;
  }
#endif
  run_chunk(0, begin, end, body);
}

#ifdef WINNOW_HAS_vector
template <typename T, typename Body, typename Combine>
T parallel_reduce(int64_t begin, int64_t end, int64_t grain_size, const T identity, const Body& body,
                  const Combine& combine) {
  if (begin >= end) return identity;
#ifdef _OPENMP
  if (end - begin > grain_size && !in_parallel_region() && get_num_threads() > 1) {
    struct Part {
      T value;
    };
    std::vector<Part> parts(get_num_threads(), Part{identity});
    parallel_for(begin, end, grain_size, [&](int64_t first, int64_t last) {
      parts[get_thread_num()].value = body(first, last, identity);
    });
    T total = identity;
    for (const Part& part : parts) total = combine(total, part.value);
    return total;
  }
#endif
  return body(begin, end, identity);
}
#endif

}  // namespace light
}  // namespace at
