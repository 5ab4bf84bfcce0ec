#include "data/storage/storage.h"

#include <array>
#include <vector>

#include "common/base/error.h"
#include "common/base/plugin.h"
#include "data/storage/client/client.h"
#include "data/storage/scheme.h"

namespace rankrun::storage {
namespace {

// Each scheme that needs a library, and the plugin that serves it.
constexpr auto kPlugins = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"s3", "s3"},
    {"http", "http"},
    {"https", "http"},
});

const Scheme& scheme_of(const Uri& uri) {
  if (uri.local_path()) return *file_scheme();
  if (uri.scheme() == "client") return *client_scheme();
  for (const auto& [scheme, plugin] : kPlugins) {
    if (scheme != uri.scheme()) continue;
    return *plugin_function<decltype(rankrun_storage_scheme)>(plugin, "rankrun_storage_scheme",
                                                              Reason::StorageError)();
  }
  throw Error(Reason::BadInput, "the scheme {:?} is not supported", uri.scheme());
}

// Runs `step`, and names the action and the URI in its error.
auto doing(std::string_view action, const Uri& uri, const auto& step) {
  try {
    return step();
  } catch (const Error& error) {
    // A missing bucket or folder is bad input only to a reader.
    const bool misnamed = error.reason() == Reason::BadInput && action != "read";
    throw Error(misnamed ? Reason::StorageError : error.reason(), "cannot {} {}: {}", action,
                uri.redacted(), error.what());
  }
}

class NamedSource final : public Source {
 public:
  NamedSource(const Uri& uri, Access access)
      : uri_(uri), source_(doing("read", uri, [&] { return scheme_of(uri).open(uri, access); })) {}

  uint64_t size() const override { return source_->size(); }

  void read(uint64_t offset, std::span<std::byte> into) override {
    doing("read", uri_, [&] {
      if (offset > size() || into.size() > size() - offset) {
        throw Error(Reason::StorageError, "it has {} bytes, which is too few for {} from offset {}",
                    size(), into.size(), offset);
      }
      if (!into.empty()) source_->read(offset, into);
    });
  }

 private:
  Uri uri_;
  std::unique_ptr<Source> source_;
};

std::unique_ptr<Draft> begin_draft(const Uri& uri, const Writer& writer) {
  writer.on_staging(uri, std::nullopt);
  try {
    return doing("write", uri, [&] { return scheme_of(uri).begin(uri, writer); });
  } catch (const Error&) {
    writer.on_staging(uri, "");
    throw;
  }
}

class Staging final : public Staged {
 public:
  Staging(const Uri& uri, const Writer& writer) : uri_(uri), draft_(begin_draft(uri, writer)) {}

  ~Staging() override {
    try {
      if (!published_) discard(uri_, handle());
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The failure that led here says more, and the handle's holder can discard it later.
    }
  }

  void write(Pieces pieces) {
    pieces_.assign(pieces.begin(), pieces.end());
    doing("write", uri_, [&] { draft_->write(pieces_); });
  }

  void adopt(const std::vector<std::string>& receipts) override {
    doing("write", uri_, [&] { draft_->adopt(receipts); });
  }

  void publish() override {
    doing("publish", uri_, [&] { draft_->publish(); });
    published_ = true;
  }

  std::string handle() const override { return draft_->handle(); }

 private:
  Uri uri_;
  std::vector<std::span<const std::byte>> pieces_;
  std::unique_ptr<Draft> draft_;
  bool published_ = false;
};

std::unique_ptr<Staging> begin_staging(const Uri& uri, const Writer& writer) {
  auto staging = std::make_unique<Staging>(uri, writer);
  writer.on_staging(uri, staging->handle());
  return staging;
}

}  // namespace

void preload(const Uri& uri) {
  doing("use", uri, [&] { scheme_of(uri); });
}

std::unique_ptr<Source> open(const Uri& uri, Access access) {
  return std::make_unique<NamedSource>(uri, access);
}

std::unique_ptr<Staged> stage(const Uri& uri, Pieces pieces, const Writer& writer) {
  auto staging = begin_staging(uri, writer);
  staging->write(pieces);
  return staging;
}

std::unique_ptr<Staged> stage_parts(const Uri& uri, const Writer& writer) {
  return begin_staging(uri, writer);
}

std::string write_part(const Uri& uri, const std::string& handle, int index, uint64_t offset,
                       std::span<const std::byte> bytes) {
  return doing("write", uri,
               [&] { return scheme_of(uri).write_part(uri, handle, index, offset, bytes); });
}

void discard(const Uri& uri, const std::string& handle) {
  doing("discard the staging of", uri, [&] { scheme_of(uri).discard(uri, handle); });
}

void discard_earlier(const Uri& uri, const Writer& writer, const std::string& spared) {
  if (writer.attempt <= 1) return;
  doing("discard earlier staging of", uri,
        [&] { scheme_of(uri).discard_earlier(uri, writer, spared); });
}

std::optional<std::string> version_of(const Uri& uri) {
  return doing("write", uri, [&] { return scheme_of(uri).version_of(uri); });
}

void remove(const Uri& uri, const std::string& version) {
  doing("remove", uri, [&] { scheme_of(uri).remove(uri, version); });
}

void list(const Uri& folder, const std::function<void(Entry)>& visit, const FolderFilter& enters) {
  doing("read", folder, [&] { scheme_of(folder).list(folder, visit, enters); });
}

bool create(const Uri& uri, std::span<const std::byte> bytes) {
  return doing("publish", uri, [&] { return scheme_of(uri).create(uri, bytes); });
}

void remove_folder(const Uri& uri) {
  doing("remove", uri, [&] { scheme_of(uri).remove_folder(uri); });
}

void set_marker(const Uri& uri) {
  doing("write", uri, [&] { scheme_of(uri).set_marker(uri); });
}

void remove_marker(const Uri& uri) {
  doing("remove", uri, [&] { scheme_of(uri).remove_marker(uri); });
}

std::vector<Marker> markers_in(const Uri& folder) {
  return doing("read", folder, [&] { return scheme_of(folder).markers_in(folder); });
}

}  // namespace rankrun::storage
