#pragma once

#include <dlfcn.h>

#include <initializer_list>

namespace winnow::base {

// A library that may be absent. It stays loaded: drivers keep threads that would outlive their code.
class SharedLibrary {
 public:
  // The first of `names` that the process has loaded already, or else the first that can be loaded.
  explicit SharedLibrary(std::initializer_list<const char*> names) {
    for (const int loaded_only : {RTLD_NOLOAD, 0}) {
      for (const char* name : names) {
        if (handle_ == nullptr) handle_ = dlopen(name, RTLD_NOW | loaded_only);
      }
    }
  }

  explicit operator bool() const { return handle_ != nullptr; }

  // Null if there is no such function.
  template <typename Function>
  Function* find(const char* name) const {
    return handle_ != nullptr ? reinterpret_cast<Function*>(dlsym(handle_, name)) : nullptr;
  }

 private:
  void* handle_ = nullptr;
};

}  // namespace winnow::base
