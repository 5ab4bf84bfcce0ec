#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// How a job lays whole tensors over its ranks. docs/guides/sharding.md gives each field's meaning.
namespace rankrun::inline api {

inline constexpr auto kDTypeNames = std::to_array<std::string_view>({"bool",
                                                                     "int8",
                                                                     "int16",
                                                                     "int32",
                                                                     "int64",
                                                                     "uint8",
                                                                     "uint16",
                                                                     "uint32",
                                                                     "uint64",
                                                                     "float8_e4m3fn",
                                                                     "float8_e4m3fnuz",
                                                                     "float8_e5m2",
                                                                     "float8_e5m2fnuz",
                                                                     "float8_e8m0fnu",
                                                                     "float16",
                                                                     "bfloat16",
                                                                     "float32",
                                                                     "float64",
                                                                     "float128",
                                                                     "complex64",
                                                                     "complex128",
                                                                     "complex256"});

// What a job may state NumPy's opaque bytes to be.
inline constexpr auto kOpaqueDTypeNames =
    std::to_array<std::string_view>({"float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2",
                                     "float8_e5m2fnuz", "float8_e8m0fnu", "uint8"});

struct Mesh {
  std::vector<std::string> axes;
  std::vector<int> shape;
  std::vector<int> ranks;  // At each place in row-major order. Empty for 0, 1, 2, ...

  bool operator==(const Mesh&) const = default;
};

// One axis of a tensor, cut over mesh axes.
struct Split {
  int axis = 0;                   // A negative one counts from the end.
  std::vector<std::string> over;  // Outermost first.

  bool operator==(const Split&) const = default;
};

using Sharding = std::vector<Split>;

// An argument that is no tensor.
struct PlainValue {
  enum class Kind { Int, Float, Bool, String, Structured };
  Kind kind = Kind::Int;
  std::string text;  // A string as it is, and any other as JSON.

  bool operator==(const PlainValue&) const = default;
};

// As in the spec: "int", "float", ...
std::string_view name_of(PlainValue::Kind kind);

// A tensor in a file, a buffer of zeros, or a plain value.
struct Argument {
  std::string uri;
  std::optional<std::string> key;
  std::optional<std::vector<int64_t>> zeros;  // The whole shape.
  std::string dtype;                          // Of zeros, or of a file's opaque bytes.
  Sharding shard;
  std::optional<PlainValue> value;

  bool operator==(const Argument&) const = default;
};

struct Result {
  std::string uri;  // Empty if it is discarded.
  std::optional<std::string> key;
  Sharding shard;

  bool operator==(const Result&) const = default;
};

enum class FileFormat { Npy, Npz, Safetensors };

// By the extension. Any other name holds .npy records.
FileFormat format_of(std::string_view uri);

}  // namespace rankrun::inline api
