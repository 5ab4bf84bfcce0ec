#include "worker/sharding/tensor_file.h"

#include <algorithm>
#include <ranges>

#include "operator/api/sharding.h"
#include "operator/base/text.h"
#include "worker/storage/network.h"
#include "worker/tensor/layout.h"
#include "worker/tensor/safetensors.h"
#include "worker/tensor/shard.h"

namespace rankrun {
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

}  // namespace

auto TensorFile::naming_file(const std::string& part, const auto& step) const {
  try {
    return step();
  } catch (const Error& error) {
    throw with_name(part.empty() ? error : error.within(part), uri_);
  }
}

TensorFile::TensorFile(const storage::Uri& uri)
    : uri_(uri), source_(storage::open(uri, storage::Access::Sparse)) {
  naming_file("", [this] { list(); });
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
    for (const auto& [key, stored, refusal] : read_safetensors_header(source_->size(), read)) {
      keys_.push_back(key);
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
    zip_ = storage::read_zip(*source_);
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
  const auto found = std::ranges::find(keys_, *key);
  if (found != keys_.end()) return found - keys_.begin();
  const auto near = closest(*key, keys_);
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
  Tensor found{layout(index).dtype, layout(index).shape};
  const DType wanted = dtype_named(dtype).value_or(found.dtype);
  const bool is_opaque =
      found.dtype == DType::Float8E4M3FN && format_of(uri_.text()) != FileFormat::Safetensors;
  if (wanted != found.dtype && !(is_opaque && type_code(wanted) == type_code(found.dtype))) {
    throw Error(Reason::BadInput, "{} holds {}, not {}; rankrun converts no dtype", uri_.redacted(),
                describe(found), dtype);
  }
  found.dtype = wanted;
  return found;
}

Tensor TensorFile::read(size_t index, const Box& box) {
  layout(index);
  return naming_file("tensor " + in_quotes(keys_[index]), [&] {
    return read_box(*stored_[index], box, reader(index), allocate_host,
                    is_compressed(index) ? in_order : storage::in_parallel);
  });
}

bool TensorFile::is_plain(size_t index) {
  const NpyLayout& stored = layout(index);
  return !stored.big_endian && !(stored.fortran_order && order_matters(stored.shape));
}

void TensorFile::read_plain(size_t index, uint64_t offset, std::span<std::byte> into) {
  naming_file("", [&] { reader(index)(stored_[index].value().offset + offset, into); });
}

std::vector<Tensor> fetch_shard(const storage::Uri& uri) try {
  const FileFormat format = format_of(uri.text());
  if (format == FileFormat::Npy) {
    const auto source = storage::open(uri);
    return read_shard(source->size(), std::bind_front(&storage::Source::read, source.get()),
                      allocate_host);
  }
  TensorFile file(uri);
  const std::vector<std::string>& keys = file.keys();
  if (keys.empty()) throw Error(Reason::BadInput, "it holds no tensor");
  std::vector<Tensor> tensors;
  for (size_t place = 0; place < keys.size(); ++place) {
    size_t index = place;
    if (format == FileFormat::Safetensors && keys.size() > 1) {
      index = std::ranges::find(keys, std::to_string(place)) - keys.begin();
    }
    if (index == keys.size()) {
      throw Error(Reason::BadInput,
                  "a shard of several tensors has the keys 0, 1, ..., but its keys are {}; "
                  "spec.arguments takes tensors by name",
                  listed(keys));
    }
    tensors.push_back(file.read(index, whole_box(file.layout(index).shape)));
  }
  return tensors;
} catch (const Error& error) {
  throw with_name(error, uri);
}

}  // namespace rankrun
