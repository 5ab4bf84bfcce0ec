#include "worker/sharding/encoded_file.h"

#include "worker/storage/zip.h"

namespace rankrun {

EncodedFile::EncodedFile(FileFormat format, std::vector<KeyedTensor> tensors)
    : tensors_(std::move(tensors)) {
  const FileLayout layout = lay_out(format, tensors_);
  for (size_t index = 0; index < layout.keys.size(); ++index)
    tensors_[index].key = layout.keys[index];
  for (const FileLayout::Section& section : layout.sections) {
    const Tensor& tensor = tensors_[section.tensor].tensor;
    pieces_.push_back(keep(std::as_bytes(std::span(section.header))));
    pieces_.emplace_back(tensor.data.get(), tensor.byte_count());
  }
  if (format == FileFormat::Npz) pack(layout);
}

EncodedFile::EncodedFile(const Tensor& bytes)
    : bytes_(bytes.data), pieces_{{bytes_.get(), bytes.byte_count()}} {}

void EncodedFile::pack(const FileLayout& layout) {
  std::span<const std::byte> given;
  const auto zip = storage::write_zip(layout.members, [&](std::span<const std::byte> bytes) {
    const bool is_ours = std::less_equal()(given.data(), bytes.data()) &&
                         std::less()(bytes.data(), given.data() + given.size());
    pieces_.push_back(is_ours ? bytes : keep(bytes));
  });
  for (const auto piece : std::exchange(pieces_, {})) zip->write(given = piece);
  zip->finish();
}

std::span<const std::byte> EncodedFile::keep(std::span<const std::byte> bytes) {
  return kept_.emplace_back(bytes.begin(), bytes.end());
}

}  // namespace rankrun
