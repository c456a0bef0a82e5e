// Reading indices and numbers whose type is known only at run time, alike on both devices.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "ops/include/winnow/ops.hpp"

#ifdef __CUDACC__
#define WINNOW_ANY_DEVICE __host__ __device__ inline
#else
#define WINNOW_ANY_DEVICE inline
#endif

namespace winnow::ops {

// By value: from a reference into GPU memory, nvcc would load one byte at a time.
template <typename To, typename From>
WINNOW_ANY_DEVICE To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

template <typename T>
WINNOW_ANY_DEVICE T clamped(T value, T low, T high) {
  return value < low ? low : (value > high ? high : value);
}

WINNOW_ANY_DEVICE std::int64_t divide_up(std::int64_t count, std::int64_t size) {
  return (count + size - 1) / size;
}

WINNOW_ANY_DEVICE std::int64_t index_at(const Indices& indices, std::int64_t position) {
  return indices.is_64_bit ? static_cast<const std::int64_t*>(indices.data)[position]
                           : static_cast<const std::int32_t*>(indices.data)[position];
}

WINNOW_ANY_DEVICE std::int64_t row_count(const Graph& graph) { return graph.row_ptr.count - 1; }

struct Span {
  std::int64_t begin;
  std::int64_t end;
};

// The part of [begin, end) that lies within col_idx.
WINNOW_ANY_DEVICE Span within_edges(const Graph& graph, std::int64_t begin, std::int64_t end) {
  begin = clamped<std::int64_t>(begin, 0, graph.col_idx.count);
  return {begin, clamped(end, begin, graph.col_idx.count)};
}

WINNOW_ANY_DEVICE Span edges_of(const Graph& graph, std::int64_t row) {
  return within_edges(graph, index_at(graph.row_ptr, row), index_at(graph.row_ptr, row + 1));
}

// Entries of col_idx before the first row or after the last one are never read, and may hold anything.
WINNOW_ANY_DEVICE Span edges_in_use(const Graph& graph) {
  return within_edges(graph, index_at(graph.row_ptr, 0), index_at(graph.row_ptr, row_count(graph)));
}

WINNOW_ANY_DEVICE bool is_bad_offset(const Graph& graph, std::int64_t position) {
  const std::int64_t offset = index_at(graph.row_ptr, position);
  return offset > graph.col_idx.count || offset < (position > 0 ? index_at(graph.row_ptr, position - 1) : 0);
}

WINNOW_ANY_DEVICE bool is_outside(std::int64_t index, std::int64_t count) {
  return static_cast<std::uint64_t>(index) >= static_cast<std::uint64_t>(count);
}

// The source that a gradient goes to, or -1.
WINNOW_ANY_DEVICE std::int64_t source_of(const Indices& col_idx, std::int64_t edge, std::int64_t sources) {
  if (is_outside(edge, col_idx.count)) return -1;
  const std::int64_t source = index_at(col_idx, edge);
  return is_outside(source, sources) ? -1 : source;
}

WINNOW_ANY_DEVICE int size_of(Dtype dtype) {
  return dtype == Dtype::Float64 ? 8 : (dtype == Dtype::Float32 ? 4 : 2);
}

// One of the two 16-bit formats.
struct ShortFloat {
  int fraction_bits;
  int bias;

  WINNOW_ANY_DEVICE int infinity() const { return (2 * bias + 1) << fraction_bits; }

  WINNOW_ANY_DEVICE static double two_to(int power) {
    return same_bits<double>(static_cast<std::uint64_t>(power + 1023) << 52);
  }

  WINNOW_ANY_DEVICE double decode(std::uint16_t bits) const {
    const int magnitude = bits & 0x7fff;
    const int exponent = clamped(magnitude >> fraction_bits, 1, 2 * bias);
    double value = (magnitude - ((exponent - 1) << fraction_bits)) * two_to(exponent - bias - fraction_bits);
    if (magnitude >= infinity()) value = magnitude == infinity() ? INFINITY : NAN;
    return bits == magnitude ? value : -value;
  }

  // Rounds once, to the nearest even.
  WINNOW_ANY_DEVICE std::uint16_t encode(double value) const {
    if (value != value) return 0x7fff;
    const auto bits = same_bits<std::uint64_t>(value);
    const int sign = static_cast<int>(bits >> 63) << 15;
    const int exponent = clamped(static_cast<int>(bits >> 52 & 0x7ff) - 1023, 1 - bias, bias + 1);
    if (exponent > bias) return sign | infinity();
    const auto significand = static_cast<int>(rint(fabs(value) * two_to(fraction_bits - exponent)));
    return sign | (((exponent + bias - 1) << fraction_bits) + significand);
  }
};

WINNOW_ANY_DEVICE ShortFloat short_format(Dtype dtype) {
  return dtype == Dtype::Float16 ? ShortFloat{10, 15} : ShortFloat{7, 127};
}

WINNOW_ANY_DEVICE double load_number(const void* data, Dtype dtype, std::int64_t at) {
  if (dtype == Dtype::Float32) return static_cast<const float*>(data)[at];
  if (dtype == Dtype::Float64) return static_cast<const double*>(data)[at];
  return short_format(dtype).decode(static_cast<const std::uint16_t*>(data)[at]);
}

WINNOW_ANY_DEVICE void store_number(void* data, Dtype dtype, std::int64_t at, double value) {
  if (dtype == Dtype::Float32) {
    static_cast<float*>(data)[at] = static_cast<float>(value);
  } else if (dtype == Dtype::Float64) {
    static_cast<double*>(data)[at] = value;
  } else {
    static_cast<std::uint16_t*>(data)[at] = short_format(dtype).encode(value);
  }
}

// The number as `dtype` stores it, in the low bits.
inline std::uint64_t bits_of(double value, Dtype dtype) {
  if (dtype == Dtype::Float32) return same_bits<std::uint32_t>(static_cast<float>(value));
  return dtype == Dtype::Float64 ? same_bits<std::uint64_t>(value) : short_format(dtype).encode(value);
}

}  // namespace winnow::ops
