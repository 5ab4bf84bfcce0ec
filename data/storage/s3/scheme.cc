// s3://. Staging is a multipart upload that is not yet completed, however small the object.

#include "data/storage/scheme.h"
#include "common/base/crypto.h"
#include "data/storage/network.h"
#include "data/storage/s3/object.h"

namespace rankrun::storage::s3 {
namespace {

void abort_uploads(const Object& object, const std::string& spared = "") {
  std::vector<std::string> uploads;
  with_retries([&] { uploads = object.list_uploads(); });
  std::erase(uploads, spared);
  for (const std::string& upload : uploads) with_retries([&] { object.abort_upload(upload); });
}

void list_all(const Uri& folder, const std::function<void(Object::Listed&)>& visit) {
  const Object object(folder, /*is_listed=*/true);
  std::string token;
  do {
    std::vector<Object::Listed> page;
    with_retries([&] { page = object.list(token); });
    std::ranges::for_each(page, visit);
  } while (!token.empty());
}

class Upload final : public Draft {
 public:
  explicit Upload(const Uri& uri) : object_(uri) {
    with_retries([&] {
      ++creations_;
      id_ = object_.create_upload(mark_);
    });
  }

  std::string handle() const override { return id_; }

  void write(Pieces pieces) override {
    const std::vector<Range> parts = split_into_parts(total_size(pieces));
    etags_.resize(parts.size());
    in_parallel(parts.size(), [&](size_t i) {
      with_retries([&] { etags_[i] = object_.upload_part(id_, i + 1, pieces, parts[i]); });
    });
  }

  void adopt(const std::vector<std::string>& receipts) override { etags_ = receipts; }

  // An upload is gone once it is discarded, but also once it is completed by a try whose answer was
  // lost. The object's mark tells which.
  void publish() override {
    int tries = 0;
    with_retries([&] {
      ++tries;
      if (object_.complete_upload(id_, etags_) || (tries > 1 && object_.mark() == mark_)) return;
      throw Error(Reason::StorageError, "its staging has been discarded");
    });
    try {
      // A try whose answer was lost has opened an upload too.
      if (creations_ > 1) abort_uploads(object_);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the object is whole all the same.
    }
  }

 private:
  Object object_;
  std::string mark_ = random_hex(16);
  int creations_ = 0;
  std::string id_;
  std::vector<std::string> etags_;
};

class S3Scheme final : public Scheme {
 public:
  std::unique_ptr<Source> open(const Uri& uri, Access access) const override {
    const Object object(uri);
    std::vector<std::byte> start(RemoteSource::start_bytes(access));
    Object::Fetched first;
    with_retries([&] { first = object.get(0, start, ""); });
    start.resize(first.count);
    const auto fetch = [object, first](uint64_t offset, std::span<std::byte> into) {
      const Object::Fetched next = object.get(offset, into, first.etag);
      if (next.total != first.total || next.etag != first.etag) {
        throw Error(Reason::StorageError, "it changed while it was being read");
      }
      return next.count;
    };
    return std::make_unique<RemoteSource>(first.total, std::move(start), fetch, access);
  }

  std::unique_ptr<Draft> begin(const Uri& uri, const Writer& /*writer*/) const override {
    return std::make_unique<Upload>(uri);
  }

  std::string write_part(const Uri& uri, const std::string& handle, int index, uint64_t /*offset*/,
                         std::span<const std::byte> bytes) const override {
    std::string etag;
    with_retries(
        [&] { etag = Object(uri).upload_part(handle, index + 1, {&bytes, 1}, {0, bytes.size()}); });
    return etag;
  }

  void discard(const Uri& uri, const std::string& handle) const override {
    // Without an id the request would delete the object itself on some servers.
    if (handle.empty()) throw Error(Reason::StorageError, "the upload's id is empty");
    with_retries([&] { Object(uri).abort_upload(handle); });
  }

  void discard_earlier(const Uri& uri, const Writer& /*writer*/,
                       const std::string& spared) const override {
    abort_uploads(Object(uri), spared);
  }

  std::optional<std::string> version_of(const Uri& uri) const override {
    std::optional<std::string> etag;
    with_retries([&] { etag = Object(uri).etag(); });
    return etag;
  }

  // Not every server heeds the condition on a delete, so each try looks first.
  void remove(const Uri& uri, const std::string& version) const override {
    const Object object(uri);
    with_retries([&] {
      if (version.empty() || object.etag() == version) object.remove(version);
    });
  }

  void list(const Uri& folder, const std::function<void(Entry)>& visit,
            const FolderFilter& enters) const override {
    list_all(folder, [&](Object::Listed& each) {
      const std::string& name = each.name;
      if (name.empty() || name.ends_with('/')) return;
      for (size_t slash = name.find('/'); slash != name.npos; slash = name.find('/', slash + 1)) {
        if (!enters(name.substr(0, slash))) return;
      }
      visit({std::move(each.name), each.size});
    });
  }

  bool create(const Uri& uri, std::span<const std::byte> bytes) const override {
    bool is_made = false;
    with_retries([&] { is_made = Object(uri).put_new(bytes); });
    return is_made;
  }

  void remove_folder(const Uri& uri) const override {
    const std::vector<Marker> all = markers_in(uri);
    in_parallel(all.size(), [&](size_t i) { remove({uri.text() + '/' + all[i].name, "/"}, ""); });
  }

  void set_marker(const Uri& uri) const override {
    with_retries([&] { Object(uri).put_empty(); });
  }

  void remove_marker(const Uri& uri) const override { remove(uri, ""); }

  std::vector<Marker> markers_in(const Uri& folder) const override {
    std::vector<Marker> markers;
    list_all(folder.below("/"),
             [&](const auto& each) { markers.push_back({each.name, each.time}); });
    return markers;
  }
};

}  // namespace
}  // namespace rankrun::storage::s3

const rankrun::storage::Scheme* rankrun::storage::rankrun_storage_scheme() {
  static const s3::S3Scheme scheme;
  return &scheme;
}
