#include "data/sharding/tensor_file.h"

#include <algorithm>
#include <ranges>

#include "common/api/sharding.h"
#include "common/base/text.h"
#include "data/storage/archive.h"
#include "data/storage/network.h"
#include "data/tensor/safetensors.h"
#include "data/tensor/shard.h"
#include "data/tensor/stored.h"

namespace rankrun::sharding {
namespace {

constexpr size_t kMostListedKeys = 20;

// Storage names the file itself; a format's reader cannot.
Error with_name(const Error& error, const storage::Uri& uri) {
  return std::string_view(error.what()).contains(uri.redacted()) ? error
                                                                 : error.within(uri.redacted());
}

std::string in_quotes(const std::string& key) { return fmt::format("{:?}", printable(key, 200)); }

std::string listed(const std::vector<std::string>& keys) {
  std::string text;
  for (const std::string& key : keys | std::views::take(kMostListedKeys)) {
    text += (text.empty() ? "" : ", ") + in_quotes(key);
  }
  if (keys.size() > kMostListedKeys) {
    text +=
        fmt::format(" and {} more, which `rankrun inspect` lists", keys.size() - kMostListedKeys);
  }
  return keys.empty() ? "none" : text;
}

// The search takes a step for each pair of letters, so a very long one is left out.
std::optional<std::string> suggest_key(const std::string& key,
                                       const std::vector<std::string>& keys) {
  constexpr size_t kMostSteps = 200'000'000;
  size_t steps = 0;
  for (const std::string& other : keys) steps += key.size() * other.size();
  return steps <= kMostSteps ? closest(key, keys) : std::nullopt;
}

}  // namespace

auto TensorFile::naming_file(const std::string& part, const auto& step) const {
  try {
    return step();
  } catch (const Error& error) {
    throw with_name(part.empty() ? error : error.within(part), uri_);
  }
}

TensorFile::TensorFile(const storage::Uri& uri, std::string opaque_dtype)
    : uri_(uri),
      opaque_dtype_(std::move(opaque_dtype)),
      source_(storage::open(uri, storage::Access::Sparse)) {
  naming_file("", [this] { list(); });
  // Of two members with one name, NumPy takes the last.
  for (size_t index = 0; index < keys_.size(); ++index) indices_[keys_[index]] = index;
  stored_.resize(keys_.size());
  refusals_.resize(keys_.size());
}

void TensorFile::list() {
  const ReadAt read = std::bind_front(&storage::Source::read, source_.get());
  const FileFormat format = format_of(uri_.text());
  if (format == FileFormat::Npy) {
    visit_records(source_->size(), read, [this](const StoredTensor& stored) {
      keys_.push_back(std::to_string(keys_.size()));
      stored_.emplace_back(stored);
    });
  } else if (format == FileFormat::Safetensors) {
    for (auto& [key, stored, refusal] : read_safetensors_header(source_->size(), read)) {
      keys_.push_back(std::move(key));
      stored_.emplace_back(stored);
      refusals_.push_back(refusal);
    }
  } else {
    std::string start(std::min<uint64_t>(source_->size(), 64), '\0');
    read(0, std::as_writable_bytes(std::span(start)));
    if (!start.starts_with("PK")) {
      throw Error(Reason::BadInput, "not a .npz file: {}", what_it_is(start, "it is no zip file"));
    }
    if (start.starts_with("PK\5\6")) return;
    zip_ = storage::read_zip(*source_, kMaxFileTensors + 1);
    check_tensor_count(zip_->members().size());
    for (const storage::ZipMember& member : zip_->members()) {
      const std::string& name = member.name;
      keys_.push_back(name.ends_with(".npy") ? name.substr(0, name.size() - 4) : name);
    }
  }
}

size_t TensorFile::find(const std::optional<std::string>& key) const {
  if (!key && keys_.size() == 1) return 0;
  if (!key) {
    throw Error(Reason::BadInput, "{} holds {}, so a key must name one; its keys are {}",
                uri_.redacted(), counted(std::ssize(keys_), "tensor"), listed(keys_));
  }
  if (has(*key)) return indices_.at(*key);
  const auto near = suggest_key(*key, keys_);
  throw Error(Reason::BadInput, "{} has no key {}{} keys are {}", uri_.redacted(), in_quotes(*key),
              near ? fmt::format("; did you mean {}? Its", in_quotes(*near)) : "; its",
              listed(keys_));
}

ReadAt TensorFile::reader(size_t index) {
  if (is_compressed(index)) return std::bind_front(&storage::ZipReader::read, zip_.get(), index);
  const uint64_t start = zip_ ? *zip_->members()[index].offset : 0;
  return [this, start](uint64_t offset, std::span<std::byte> into) {
    source_->read(start + offset, into);
  };
}

const NpyLayout& TensorFile::layout(size_t index) {
  naming_file("tensor " + in_quotes(keys_[index]), [&] {
    if (!refusals_[index].empty()) throw Error(Reason::BadInput, "{}", refusals_[index]);
    if (stored_[index]) return;
    visit_records(zip_->members()[index].size, reader(index), [&](const StoredTensor& stored) {
      if (std::exchange(stored_[index], stored))
        throw Error(Reason::BadInput, "it has two records");
    });
  });
  return stored_[index]->layout;
}

Tensor TensorFile::type(size_t index, const std::string& dtype) {
  const NpyLayout& stored = layout(index);
  Tensor found{.shape = stored.shape};
  found.dtype = naming_file("tensor " + in_quotes(keys_[index]), [&] {
    return stored_dtype(stored, dtype.empty() ? opaque_dtype_ : dtype);
  });
  if (!dtype.empty() && dtype != name_of(found.dtype)) {
    throw Error(Reason::BadInput, "{} holds {}, not {}; rankrun converts no dtype", uri_.redacted(),
                describe(found), dtype);
  }
  return found;
}

Tensor TensorFile::read(size_t index, const Box& box, const std::string& dtype) {
  const DType own = type(index, dtype).dtype;
  Tensor tensor = naming_file("tensor " + in_quotes(keys_[index]), [&] {
    return read_box(*stored_[index], box, reader(index), allocate_host,
                    is_compressed(index) ? in_order : storage::in_parallel);
  });
  tensor.dtype = own;
  return tensor;
}

bool TensorFile::is_plain(size_t index) {
  const NpyLayout& stored = layout(index);
  return !stored.big_endian && !(stored.fortran_order && order_matters(stored.shape));
}

void TensorFile::read_plain(size_t index, uint64_t offset, std::span<std::byte> into) {
  naming_file("", [&] { reader(index)(stored_[index].value().offset + offset, into); });
}

std::vector<Tensor> fetch_shard(const storage::Uri& uri, const std::string& opaque_dtype) try {
  const FileFormat format = format_of(uri.text());
  if (format == FileFormat::Npy) {
    const auto source = storage::open(uri);
    return read_shard(source->size(), std::bind_front(&storage::Source::read, source.get()),
                      allocate_host, opaque_dtype);
  }
  TensorFile file(uri, opaque_dtype);
  const std::vector<std::string>& keys = file.keys();
  if (keys.empty()) throw Error(Reason::BadInput, "it holds no tensor");
  std::vector<Tensor> tensors;
  for (size_t place = 0; place < keys.size(); ++place) {
    const bool goes_by_key = format == FileFormat::Safetensors && keys.size() > 1;
    if (goes_by_key && !file.has(std::to_string(place))) {
      throw Error(Reason::BadInput,
                  "a shard of several tensors has the keys 0, 1, ..., but its keys are {}; "
                  "spec.arguments takes tensors by name",
                  listed(keys));
    }
    const size_t index = goes_by_key ? file.find(std::to_string(place)) : place;
    tensors.push_back(file.read(index, whole_box(file.layout(index).shape)));
  }
  return tensors;
} catch (const Error& error) {
  throw with_name(error, uri);
}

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

}  // namespace rankrun::sharding
