#include "data/tensor/file_layout.h"

#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "data/tensor/npy.h"
#include "data/tensor/safetensors.h"

namespace rankrun::inline tensor {

FileLayout lay_out(FileFormat format, const std::vector<KeyedTensor>& tensors) {
  FileLayout layout;
  for (size_t index = 0; const auto& [key, tensor] : tensors) {
    const bool has_own_header = format != FileFormat::Safetensors;
    const std::string header = has_own_header ? npy_header(tensor.dtype, tensor.shape) : "";
    if (format == FileFormat::Npz) {
      layout.keys.push_back(key.value_or(fmt::format("arr_{}", index)));
      layout.members.emplace_back(layout.keys.back() + ".npy", header.size() + tensor.byte_count());
    } else if (format == FileFormat::Safetensors) {
      layout.keys.push_back(key.value_or(std::to_string(index)));
    }
    layout.sections.push_back({header, index++});
  }

  if (format == FileFormat::Safetensors) {
    // The format allows no padding, so this order is what keeps each tensor aligned.
    std::ranges::stable_sort(layout.sections, std::greater(), [&](const auto& section) {
      return size_of(tensors[section.tensor].tensor.dtype);
    });
    std::vector<std::pair<std::string, Tensor>> listed;
    listed.reserve(tensors.size());
    for (const auto& section : layout.sections) {
      listed.emplace_back(layout.keys[section.tensor], tensors[section.tensor].tensor);
    }
    layout.sections.at(0).header = safetensors_header(listed);
  }

  for (FileLayout::Section& section : layout.sections) {
    section.offset = layout.size;
    layout.size += section.header.size() + tensors[section.tensor].tensor.byte_count();
  }
  return layout;
}

}  // namespace rankrun::inline tensor
