// winnow._core: the judge's side, for the command and the Python API. It never imports PyTorch.
#include "bindings/library_functions.hpp"
#include "bindings/python_host.hpp"
#include "cli/main.hpp"

namespace winnow::bindings {
namespace {

PyObject* run_main(PyObject* /*module*/, PyObject* arguments) {
  const char* python = nullptr;
  const char* package = nullptr;
  PyObject* list = nullptr;
  if (PyArg_ParseTuple(arguments, "yyO!", &python, &package, &PyList_Type, &list) == 0) return nullptr;
  std::vector<std::string> words;
  for (Py_ssize_t i = 0; i < PyList_Size(list); ++i) {
    const char* word = PyBytes_AsString(PyList_GetItem(list, i));
    if (word == nullptr) return nullptr;
    words.emplace_back(word);
  }
  int status = 0;
  {
    const ReleasedGil released;
    status = cli::main({python, package}, words);
  }
  return PyLong_FromLong(status);
}

PyMethodDef core_functions[] = {{"main", run_main, METH_VARARGS, nullptr}, {}};
PyModuleDef core_module = {PyModuleDef_HEAD_INIT, "winnow._core", nullptr, -1, core_functions};

}  // namespace
}  // namespace winnow::bindings

PyMODINIT_FUNC PyInit__core() {
  using namespace winnow::bindings;
  provide_host();
  winnow::Owned module(PyModule_Create(&core_module));
  return module && PyModule_AddFunctions(module.get(), library_functions()) == 0 ? module.release() : nullptr;
}
