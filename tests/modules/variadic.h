#pragma once

#include <rankrun/module.h>

using Tensors = tvm::ffi::Array<rankrun::Tensor>;

inline int call_variadic(Tensors (*function)(const Tensors&), const TVMFFIAny* args, int32_t count,
                         TVMFFIAny* result) {
  TVM_FFI_SAFE_CALL_BEGIN();
  Tensors tensors;
  for (int32_t i = 0; i < count; ++i) {
    tensors.push_back(tvm::ffi::AnyView::CopyFromTVMFFIAny(args[i]).cast<rankrun::Tensor>());
  }
  *reinterpret_cast<tvm::ffi::Any*>(result) = function(tensors);
  TVM_FFI_SAFE_CALL_END();
}

// Exports a function that takes any number of tensors.
#define EXPORT_VARIADIC(NAME, FUNCTION)                                                           \
  extern "C" TVM_FFI_DLL_EXPORT int __tvm_ffi_##NAME(void*, const TVMFFIAny* args, int32_t count, \
                                                     TVMFFIAny* result) {                         \
    return call_variadic(FUNCTION, args, count, result);                                          \
  }
