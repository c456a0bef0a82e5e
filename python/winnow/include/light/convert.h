// Values on their way to and from Python, by pybind11's rules. All of this needs the interpreter's lock.
#pragma once

#include <light/tensor.h>

namespace at {
inline namespace light {

struct Object;  // PyObject

// Thrown when a Python value does not fit a C++ type.
struct WINNOW_API Mismatch {};

// from() borrows its argument, and to() returns a new reference.
template <typename T, typename = void>
struct Convert;

#define WINNOW_DECLARE_CONVERT(T)      \
  template <>                          \
  struct WINNOW_API Convert<T> {       \
    static T from(Object* object);     \
    static Object* to(const T& value); \
  };
WINNOW_DECLARE_CONVERT(Tensor)
WINNOW_DECLARE_CONVERT(Scalar)
WINNOW_DECLARE_CONVERT(bool)
WINNOW_DECLARE_CONVERT(long long)
WINNOW_DECLARE_CONVERT(unsigned long long)
WINNOW_DECLARE_CONVERT(double)
WINNOW_DECLARE_CONVERT(ScalarType)
WINNOW_DECLARE_CONVERT(Device)
WINNOW_DECLARE_CONVERT(Layout)
WINNOW_DECLARE_CONVERT(MemoryFormat)

WINNOW_API Object* make_none();
WINNOW_API bool is_none(Object* object);
WINNOW_API Object* make_string(const char* characters, size_t size);
WINNOW_API ArrayRef<char> characters_of(Object* object);
// These three take over the references that they are given.
WINNOW_API Object* make_tuple_of(std::initializer_list<Object*> items);
WINNOW_API void set_item(Object* list, size_t index, Object* item);
WINNOW_API void set_entry(Object* dict, Object* key, Object* value);
WINNOW_API Object* make_list(size_t size);
WINNOW_API Object* make_dict();

// The items of a list, a tuple or another sequence.
class WINNOW_API Items {
 public:
  explicit Items(Object* sequence);
  Items(Object* sequence, size_t expected_size);
  Items(const Items&) = delete;
  ~Items();

  size_t size() const;
  Object* operator[](size_t index) const;

 private:
  Object* tuple_;
};

template <typename T>
Object* to_python(const T& value) {
  return Convert<T>::to(value);
}

inline Object* to_python(const char* value) { return make_string(value, strlen(value)); }

template <typename T>
struct Convert<T, std::enable_if_t<std::is_integral_v<T> && !std::is_same_v<T, char>>> {
  using Wide = std::conditional_t<std::is_signed_v<T>, long long, unsigned long long>;
  static T from(Object* object) {
    const Wide value = Convert<Wide>::from(object);
    if (static_cast<T>(value) != value) throw Mismatch();
    return static_cast<T>(value);
  }
  static Object* to(T value) { return Convert<Wide>::to(value); }
};

template <>
struct Convert<float> {
  static float from(Object* object) { return static_cast<float>(Convert<double>::from(object)); }
  static Object* to(float value) { return Convert<double>::to(value); }
};

template <typename T>
struct Convert<T, std::enable_if_t<kIsString<T>>> {
  static T from(Object* object) {
    const ArrayRef<char> characters = characters_of(object);
    return T(characters.data(), characters.size());
  }
  static Object* to(const T& value) { return make_string(value.data(), value.size()); }
};

template <>
struct Convert<Dimname> {
  static Object* to(const Dimname&) { return make_none(); }
};

template <typename T>
struct Convert<Maybe<T>> {
  static Object* to(const Maybe<T>& maybe) { return maybe.given ? to_python(maybe.value) : make_none(); }
};

template <typename Sequence>
struct ConvertToList {
  static Object* to(const Sequence& values) {
    Object* list = make_list(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      set_item(list, i, Convert<typename Sequence::value_type>::to(values[i]));
    }
    return list;
  }
};

// Backs an ArrayRef for the length of a call.
template <typename T>
class OwnedArray {
 public:
  explicit OwnedArray(const Items& items) : OwnedArray(items.size()) {
    for (size_t i = 0; i < view_.size(); ++i) const_cast<T&>(view_[i]) = Convert<T>::from(items[i]);
  }
  OwnedArray(const OwnedArray&) = delete;
  ~OwnedArray() { delete[] view_.data(); }

  operator ArrayRef<T>() const { return view_; }

 private:
  explicit OwnedArray(size_t size) : view_(new T[size], size) {}
  ArrayRef<T> view_;
};

template <typename T>
struct Convert<ArrayRef<T>> : ConvertToList<ArrayRef<T>> {
  static OwnedArray<T> from(Object* object) { return OwnedArray<T>(Items(object)); }
};

// std::pair and std::tuple
template <typename Tuple, typename Indices = std::make_index_sequence<std::tuple_size<Tuple>::value>>
struct ConvertTuple;
template <typename Tuple, size_t... I>
struct ConvertTuple<Tuple, std::index_sequence<I...>> {
  static Tuple from(Object* object) {
    const Items items(object, sizeof...(I));
    return Tuple{Convert<std::tuple_element_t<I, Tuple>>::from(items[I])...};
  }
  static Object* to(const Tuple& values) { return make_tuple_of({to_python(std::get<I>(values))...}); }
};

template <typename First, typename Second>
struct Convert<std::pair<First, Second>> : ConvertTuple<std::pair<First, Second>> {};

#ifdef WINNOW_HAS_tuple
template <typename... T>
struct Convert<std::tuple<T...>> : ConvertTuple<std::tuple<T...>> {};
#endif

#ifdef WINNOW_HAS_array
template <typename T, size_t N>
struct Convert<std::array<T, N>> : ConvertToList<std::array<T, N>> {
  static std::array<T, N> from(Object* object) { return ConvertTuple<std::array<T, N>>::from(object); }
};
#endif

#ifdef WINNOW_HAS_vector
template <typename T>
struct Convert<std::vector<T>> : ConvertToList<std::vector<T>> {
  static std::vector<T> from(Object* object) {
    const Items items(object);
    std::vector<T> values;
    for (size_t i = 0; i < items.size(); ++i) values.push_back(Convert<T>::from(items[i]));
    return values;
  }
};
#endif

// std::map and std::unordered_map, as results.
template <typename Map>
struct Convert<Map, std::void_t<typename Map::mapped_type, typename Map::allocator_type>> {
  static Object* to(const Map& entries) {
    Object* dict = make_dict();
    for (const auto& entry : entries) set_entry(dict, to_python(entry.first), to_python(entry.second));
    return dict;
  }
};

#ifdef WINNOW_HAS_optional
template <typename T>
struct Convert<std::optional<T>> {
  static std::optional<T> from(Object* object) {
    if (is_none(object)) return std::nullopt;
    T value{Convert<T>::from(object)};
    static_assert(std::is_same_v<T, decltype(Convert<T>::from(object))>, "nothing would own the elements");
    return value;
  }
  static Object* to(const std::optional<T>& value) { return value ? to_python(*value) : make_none(); }
};

inline Object* to_python(std::nullopt_t) { return make_none(); }
inline Object* to_python(const std::optional<Generator>&) { return make_none(); }
inline Object* to_python(const OptionalIntArrayRef& maybe) { return to_python(maybe.values); }
#endif

}  // namespace light
}  // namespace at
