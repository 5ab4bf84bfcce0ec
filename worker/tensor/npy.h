#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "worker/tensor/tensor.h"

// The header of a .npy record: a magic string, a version, a length, and a Python dictionary.
namespace rankrun {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
inline constexpr size_t kMaxNpyHeaderBytes = 65536;
inline constexpr size_t kMaxDimensions = 64;

// How a record's data is laid out.
struct NpyLayout {
  DType dtype = DType::Float32;
  Shape shape;
  bool fortran_order = false;
  bool big_endian = false;
};

// Throws BadInput unless NumPy could hold the tensor. Its byte count then fits in an int64_t.
void check_size(const NpyLayout& layout);

// Reads a header's dictionary, and checks the size. Throws BadInput.
NpyLayout parse_npy_dictionary(std::string_view text);

// The bytes that precede a tensor's data in its .npy record, exactly as numpy.save writes them.
// Throws FunctionError for more dimensions than NumPy can read.
std::string npy_header(DType dtype, const Shape& shape);

}  // namespace rankrun
