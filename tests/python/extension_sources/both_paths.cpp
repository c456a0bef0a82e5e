// Built once with the light headers and once with PyTorch's. It includes nothing else on purpose: what
// torch/extension.h brings along is under test too.
#include <torch/extension.h>

using torch::Tensor;
using Tensors = std::vector<Tensor>;

auto describe(const Tensor& x) {
  return std::make_tuple(x.sizes().vec(), x.strides().vec(), x.dim(), x.numel(), x.storage_offset(),
                         x.is_contiguous(), x.is_contiguous(at::MemoryFormat::ChannelsLast),
                         x.is_contiguous(at::MemoryFormat::ChannelsLast3d), x.scalar_type(), x.element_size(),
                         x.nbytes(), x.is_floating_point(), x.is_cuda(), x.device(), x.get_device(),
                         x.dtype() == torch::kFloat32, x.requires_grad(), x.type().is_cuda());
}

std::string print(Tensor x) {
  std::ostringstream text;
  text << x.sizes() << x.scalar_type() << x.dtype() << x.device() << toString(x.scalar_type());
  return text.str();
}

Tensors allocate(Tensor x) {
  const int rows = 2;
  auto integers = torch::TensorOptions().dtype(torch::kInt32).device(x.device());
  return {torch::zeros_like(x),
          torch::ones_like(x, torch::kFloat64),
          torch::empty_like(x).fill_(1),
          torch::empty_like(x, x.options(), at::MemoryFormat::Contiguous).zero_(),
          torch::full_like(x, 1),
          torch::zeros({rows, x.size(-1)}, x.options()),
          torch::zeros({}, x.options().dtype(torch::kLong)),
          torch::zeros({0}),
          torch::ones(x.sizes(), integers),
          torch::ones(3, torch::dtype(torch::kBool).device(torch::kCPU)),
          torch::empty(std::vector<int64_t>{1, 2}, x.dtype()).zero_(),
          torch::full({2}, 3),
          torch::full({2}, -INFINITY, torch::TensorOptions().device("cpu")),
          at::full({2}, true),
          x.new_zeros({3}),
          torch::arange(5),
          torch::arange(0, 1, 0.25, torch::kFloat64),
          torch::eye(2),
          torch::tensor({1, 2, 3}),
          torch::tensor({0.5, 1.5}),
          torch::tensor({0.5f, 1.5f}, torch::kFloat64),
          torch::tensor(std::vector<int64_t>{4, 5}, integers),
          torch::tensor(2.5f)};
}

Tensors reshape(Tensor x) {
  return {x.contiguous(),
          x.t().contiguous(),
          x.reshape({-1}),
          x.clone().view({2, -1}),
          x.transpose(0, 1),
          x.permute({1, 0}),
          x.unsqueeze(0).expand({2, -1, -1}),
          x.flatten(),
          x.select(1, 1),
          x.slice(1, 1),
          x.narrow(0, 0, 1),
          x[1],
          x[-1][0],
          x.chunk(2, 1)[1],
          x.unsqueeze(1).squeeze(),
          x.detach(),
          x.to(torch::kFloat64),
          x.to(torch::kCPU),
          x.to(torch::kCPU, torch::kInt),
          x.to(x.device()),
          x.cpu(),
          x.to(x.options().dtype(torch::kHalf)),
          x.to(x.dtype(), false, true),
          x.toType(torch::kLong)};
}

Tensors compute(Tensor x) {
  auto [values, indices] = x.max(1, true);
  auto y = x.clone();
  y += x;
  y *= 2;
  y.mul_(x).clamp_(0, 50);
  y[0] = 7;
  y[1] = x[0];
  auto product = torch::empty({0}, x.options());
  torch::mm_out(product, x, x.t());
  return {values,
          indices,
          y,
          product,
          x + x,
          x - 1,
          1 - x,
          2.5 * x,
          x / 2,
          2 / (x + 1),
          -x,
          x > 2,
          2 > x,
          x % 2,
          (x > 1) & (x != 3),
          x.sum(),
          x.sum(1),
          x.sum({1, 0}, true),
          x.mean({1}),
          x.var(1, false),
          x.argmax(),
          torch::sum(x, 0, false, torch::kFloat64),
          torch::relu(x),
          at::gelu(x, "tanh"),
          torch::softmax(x, 1),
          torch::matmul(x, x.t()),
          torch::cat({x, x}, 1),
          torch::stack(Tensors{x, x}),
          torch::where(x > 1, x, -x),
          torch::pow(x, 2),
          std::get<1>(x.topk(2)),
          torch::layer_norm(x, {x.size(1)}),
          x.clamp(c10::nullopt, 2),
          torch::conv1d(x.unsqueeze(1), torch::ones({1, 1, 2}, x.options()), {}, 1, 1),
          torch::mse_loss(x, y)};
}

Tensors subscript(Tensor x) {
  using namespace torch::indexing;
  auto y = x.clone();
  y.index_put_({Slice(), 0}, -1);
  y.index_put_({0, Slice(1, None)}, x.index({1, Slice(None, -1)}));
  return {y, x.index({"...", Slice(None, None, 2)}), x.index({None, Ellipsis, 1}), x.index({x > 2})};
}

Tensor add_one(Tensor x) {
  auto input = x.contiguous();
  auto out = torch::empty_like(input);
  AT_DISPATCH_ALL_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "add_one", [&] {
    for (const auto i : c10::irange(x.numel()))
      out.data_ptr<scalar_t>()[i] = input.data_ptr<scalar_t>()[i] + 1;
  });
  return out;
}

// Every kind of operand, since the kind decides where the result is rounded.
Tensor narrow_arithmetic(Tensor x) {
  auto out = torch::empty({x.numel(), 12}, torch::kFloat64);
  auto rows = out.accessor<double, 2>();
  AT_DISPATCH_REDUCED_FLOATING_TYPES(x.scalar_type(), "narrow_arithmetic", ([&] {
                                       using Limits = std::numeric_limits<scalar_t>;
                                       for (int64_t i = 0; i < x.numel(); ++i) {
                                         const scalar_t a = x.const_data_ptr<scalar_t>()[i], b = 0.3f;
                                         scalar_t sum = a;
                                         sum += b;
                                         const double results[] = {
                                             a * b,
                                             a / 3,
                                             a + 0.1f,
                                             0.1 - a,
                                             -a,
                                             sum,
                                             std::exp(a),
                                             a * int64_t{2049},
                                             a > b ? Limits::max() : Limits::lowest(),
                                             Limits::epsilon(),
                                             Limits::min(),
                                             a < 0 ? Limits::infinity() : Limits::quiet_NaN()};
                                         for (int j = 0; j < 12; ++j) rows[i][j] = results[j];
                                       }
                                     }));
  return out;
}

std::pair<Tensor, Tensor> round_floats(Tensor x) {
  auto halves = torch::empty_like(x, torch::kHalf), brains = torch::empty_like(x, torch::kBFloat16);
  std::copy_n(x.data_ptr<float>(), x.numel(), halves.data_ptr<at::Half>());
  std::copy_n(x.data_ptr<float>(), x.numel(), brains.data_ptr<at::BFloat16>());
  return {halves, brains};
}

double corner(Tensor x) {
  auto plain = x.accessor<float, 2>();
  auto packed = x.packed_accessor32<float, 2>();
  return plain[plain.size(0) - 1][1] + packed[0][packed.size(1) - 1] * packed.stride(0);
}

// The threads call operators too, which must not wait for the caller's lock.
std::tuple<Tensor, double> parallel_rows(Tensor x) {
  auto out = torch::empty({x.size(0)}, x.options());
  at::parallel_for(0, x.size(0), 1, [&](int64_t begin, int64_t end) {
    TORCH_CHECK(x.size(1) > 1, "too narrow");
    for (int64_t i = begin; i < end; ++i) out.data_ptr<float>()[i] = x[i].sum().item<float>();
  });
  const float* sums = out.data_ptr<float>();
  const auto add = [&](int64_t begin, int64_t end, double start) {
    return std::accumulate(sums + begin, sums + end, start);
  };
  return {out, at::parallel_reduce(0, out.numel(), 1, 0.0, add, std::plus<double>())};
}

int threads_used() {
  std::atomic<int> chunks{0};
  at::parallel_for(0, 1000, 1, [&](int64_t, int64_t) { ++chunks; });
  return chunks == at::get_num_threads() ? chunks.load() : -1;
}

Tensor maybe_add(const Tensor& x, c10::optional<Tensor> bias, std::optional<double> scale) {
  return (bias.has_value() ? x + *bias : x) * scale.value_or(1);
}

void fail(int how, Tensor x) {
  TORCH_CHECK(how != 0, "how=", how, ' ', 1.5f, " ", x.sizes(), x.dtype(), x.scalar_type(), x.device(), true,
              std::string("!"));
  TORCH_CHECK_INDEX(how != 1, "index");
  TORCH_CHECK_VALUE(how != 2, "value");
  if (how == 3) AT_ERROR("error ", size_t{3});
  if (how == 4) throw std::runtime_error("runtime");
  if (how == 5) throw std::invalid_argument("argument");
  if (how == 6) throw std::out_of_range("range");
  if (how == 7) x.size(5);
  if (how == 8) x.data_ptr<int>();
  if (how == 9) x.accessor<float, 3>();
  if (how == 10) x.view({5});
  if (how == 11) x.select(0, 9);
  if (how == 12) x.item<float>();
  if (how == 13) torch::empty({-1});
  if (how == 14) AT_DISPATCH_INTEGRAL_TYPES(x.scalar_type(), "whole", [] {});
  if (how == 15) x.sum().size(0);
  TORCH_CHECK(how != 16);
}

bool recovers(Tensor x) {
  try {
    x.narrow(0, 0, 99);
  } catch (const c10::Error&) {
    return x.view({-1}).defined();
  }
  return false;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.doc() = "both paths";
  m.attr("BLOCK") = 64;
#define BIND(function) m.def(#function, torch::wrap_pybind_function(function))
  BIND(describe), BIND(print), BIND(allocate), BIND(reshape), BIND(compute), BIND(subscript), BIND(add_one);
  BIND(narrow_arithmetic), BIND(round_floats), BIND(corner), BIND(parallel_rows), BIND(threads_used);
  BIND(fail), BIND(recovers);
  m.def("maybe_add", &maybe_add, "adds", py::arg("x"), py::arg("bias") = py::none(), py::arg("scale") = 2.0);
  m.def("take_int", [](int value) { return value; });
  m.def("take_size", [](size_t value) { return value; });
  m.def("take_float", [](float value) { return value; });
  m.def("take_bool", [](bool value) { return value; });
  m.def("take_string", [](const std::string& value) { return value + "!"; });
  m.def("take_vector", [](std::vector<int> values) { return values; });
  m.def("take_tuple", [](std::tuple<int, float> values) { return values; });
  m.def("take_sizes", [](at::IntArrayRef sizes) { return torch::zeros(sizes); });
  m.def("take_tensors", [](const Tensors& tensors) { return tensors.size(); });
  m.def("take_dtype", [](at::ScalarType type) { return torch::zeros({1}, type); });
  m.def("overloaded", [](double) { return "double"; }).def("overloaded", [](int) { return "int"; });
  m.def("same", [](Tensor& x) { return x.contiguous().to(x.scalar_type()); });
  m.def("by_name", [](Tensor x) {
    return std::make_pair(std::map<std::string, Tensor>{{"same", x}, {"doubled", x * 2}},
                          std::unordered_map<int, std::vector<int>>{{3, {4, 5}}});
  });
  m.def("first_bytes", [](Tensor x, Tensor y) {
    return std::make_pair(*reinterpret_cast<uint8_t*>(x.data_ptr<at::Float8_e4m3fn>() + 1),
                          *reinterpret_cast<uint8_t*>(y.data_ptr<c10::Float8_e5m2>() + 1));
  });
  m.def("masks", [](Tensor x) {
    auto both = x > 1, either = x > 5;
    both &= x < 4;
    either |= x < 1;
    return Tensors{both, either, x * at::Half(0.3f),
                   x.sum(at::IntArrayRef{0, 1}) + c10::multiply_integers(x.sizes()),
                   x.t().to(torch::kFloat64, false, false, at::MemoryFormat::Contiguous)};
  });
  m.def("fail_unwrapped", fail);
  m.def("has_gpu", [] { return torch::cuda::is_available(); });
  m.def("borrow", [](Tensor x) {
    std::vector<int> own{1, 2, 3};
    return Tensors{torch::from_blob(x.data_ptr(), {4, 2}),
                   torch::from_blob(x.data_ptr<float>(), {2, 2}, {1, 3}, x.options()),
                   torch::from_blob(own.data(), {3}, torch::kInt).clone()};
  });
  m.def("undefined", [] { return Tensor(); });
  m.def("absolute", [](float value) { return abs(value); });
  m.def(
      "unlocked", [](Tensor x) { return x.item<int64_t>(); }, py::call_guard<py::gil_scoped_release>());
  m.def("square", [](Tensor x) {
    torch::NoGradGuard guard;
    return x * x;
  });
#ifdef BEYOND_THE_LIGHT_HEADERS
  struct Counter {};
  py::class_<Counter>(m, "Counter").def(py::init<>()).def("next", [](Counter&, Tensor x) {
    return add_one(x);
  });
  m.def("by_operators", [](Tensor x) { return at::layer_norm(x * 0.75, x.sizes()) / std::sqrt(x.numel()); });
#endif
}

#ifdef BEYOND_THE_LIGHT_HEADERS
Tensor by_operators(const Tensor& x) { return x + 1; }
Tensor by_reference(const Tensor& x) { return add_one(x); }

TORCH_LIBRARY(winnow_both_paths, m) {
  m.def("add_one", add_one);
  m.def("by_operators", by_operators);
  m.def("add_one_on_cpu(Tensor x) -> Tensor", torch::dispatch(c10::kCPU, add_one));
  m.def("by_operators_on_cpu(Tensor x) -> Tensor", torch::dispatch(c10::kCPU, by_operators));
}
// In place of two of PyTorch's kernels that no test needs.
TORCH_LIBRARY_IMPL(aten, CPU, m) {
  m.impl("special_airy_ai", by_reference);
  m.impl("special_bessel_y1", by_operators);
}
#endif
