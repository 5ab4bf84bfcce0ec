#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "data/tensor/tensor.h"

// The header of a .npy record: a magic string, a version, a length, and a Python dictionary.
namespace rankrun::inline tensor {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
inline constexpr size_t kMaxNpyHeaderBytes = 65536;
inline constexpr size_t kMaxDimensions = 64;

// How a record's data is laid out.
struct NpyLayout {
  DType dtype = DType::Float32;
  Shape shape;
  bool fortran_order = false;
  bool big_endian = false;
  bool is_opaque = false;  // Single bytes of a dtype that the file does not name. `dtype` is UInt8.
};

// The record's dtype, which for opaque bytes is the `stated` one. Throws BadInput if that is empty,
// or not one that they can have.
DType stored_dtype(const NpyLayout& layout, std::string_view stated);

// Throws BadInput unless NumPy could hold the tensor. Its byte count then fits in an int64_t.
void check_size(const NpyLayout& layout);

// Reads a header's dictionary, and checks the size. Throws BadInput.
NpyLayout parse_npy_dictionary(std::string_view text);

// The bytes that precede a tensor's data in its .npy record, exactly as numpy.save writes them.
// Throws FunctionError for more dimensions than NumPy can read.
std::string npy_header(DType dtype, const Shape& shape);

}  // namespace rankrun::inline tensor
