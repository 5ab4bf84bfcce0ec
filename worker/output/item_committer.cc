#include <algorithm>
#include <deque>

#include "common/base/meters.h"
#include "data/storage/network.h"
#include "data/storage/ranges.h"
#include "worker/output/claim.h"
#include "worker/output/committer.h"
#include "worker/output/folder.h"
#include "worker/output/helpers.h"

// Both ends of the way by which an item's outputs are published: the rank's, and its uploader's.
namespace rankrun::worker::output {
namespace {

// Each item's first message waits until the uploader has done with the last item.
class ItemCommitter final : public Committer {
 public:
  ItemCommitter(const Placement& placement, RankLink& link, Fd uploader)
      : placement_(placement),
        link_(link),
        uploader_(std::move(uploader), "the process that uploads outputs") {}

  std::string begin_parts(const storage::Uri& uri) override {
    send(BeginParts{uri.text()});
    const UploaderAnswer answer = uploader_.receive();
    if (const auto* failed = std::get_if<Failed>(&answer)) throw Failed(*failed);
    return std::get<Value>(answer).bytes.value();
  }

  void adopt(const storage::Uri& uri, const std::vector<std::string>& receipts) override {
    send(Receipts{uri.text(), receipts});
  }

  // What the uploader has got is discarded if the rank ends before this.
  void commit(const Turn& turn, RankRecord record) override {
    link_.gather();  // A rank that has been told to stop gets no further.
    send(Publish{{*turn.item, placement_.rank, text_of(record), record.mismatch}, turn.lease});
    is_busy_ = !std::exchange(has_folder_, false);
    if (!is_busy_) uploader_.receive();
  }

  void end() override {
    meters().enter(Stage::Done);
    link_.pass({Barrier::Done});
  }

 private:
  void take(const storage::Uri& uri, std::unique_ptr<sharding::EncodedFile> file) override {
    send(WholeFile{uri.text(), storage::total_size(file->pieces())});
    for (const auto piece : file->pieces()) uploader_.channel().send(piece);
  }

  void take(FolderFiles folder) override {
    send(std::move(folder));
    has_folder_ = true;
  }

  void send(const ToUploader& message) {
    if (std::exchange(is_busy_, false)) uploader_.receive();
    uploader_.send(message);
  }

  const Placement placement_;
  RankLink& link_;
  Link<ToUploader, UploaderAnswer> uploader_;
  bool is_busy_ = false;
  bool has_folder_ = false;  // Which the uploader reads from the rank's disk.
};

using UploaderLink = Link<FromHelper<GroupNews>, Proceed>;

class Uploader {
 public:
  Uploader(const Setup& setup, const Placement& placement, UploaderLink& supervisor, Fd rank)
      : setup_(setup),
        placement_(placement),
        supervisor_(supervisor),
        rank_(std::move(rank), "the rank") {}

  void run() {
    while (const std::optional<ToUploader> request = next_request()) {
      match(
          *request, [](const WholeFile&) {},
          [this](const FolderFiles& folder) { folder_ = folder; },
          [this](const BeginParts& file) { answer(begin_parts({file.uri, "/"})); },
          [this](const Receipts& receipts) {
            const auto uri_of = [](const Parcel& each) { return each.uri.text(); };
            std::ranges::find(parcels_, receipts.uri, uri_of)->receipts = receipts.all;
          },
          [this](const Publish& order) {
            deliver(order.delivery, order.lease);
            answer(Proceed{});
          });
    }
  }

 private:
  // A file's bytes, or its staging and the receipts of its parts.
  struct Parcel {
    storage::Uri uri;
    Buffer owner;
    std::span<const std::byte> bytes;
    std::unique_ptr<storage::Staged> staged;
    std::vector<std::string> receipts;
  };

  std::optional<ToUploader> next_request() try {
    ToUploader request = rank_.receive();
    if (const auto* file = std::get_if<WholeFile>(&request)) {
      const Buffer data = allocate_host(file->size);
      rank_.channel().receive({data.get(), file->size});
      parcels_.push_back({{file->uri, "/"}, data, {data.get(), file->size}});
    }
    return request;
  } catch (const Error& error) {
    if (error.reason() == Reason::OutOfMemory) throw;
    return std::nullopt;
  }

  void answer(const UploaderAnswer& message) try {
    rank_.send(message);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next request shows the rank's end.
  }

  UploaderAnswer begin_parts(const storage::Uri& uri) try {
    storage::discard_earlier(uri, writer_);
    parcels_.push_back({.uri = uri, .staged = storage::stage_parts(uri, writer_)});
    return Value{parcels_.back().staged->handle()};
  } catch (const Error& error) {
    return Failed{{error.reason(), error.what()}};
  }

  void deliver(Delivery delivery, const Lease& lease) {
    try {
      Stopwatch stopwatch;
      publish(lease);
      delivery.record = as_published(delivery.record, stopwatch.lap());
    } catch (const Error& error) {
      delivery.failure = {error.reason(), error.what(), placement_.rank, setup_.pod.name,
                          setup_.pod.node};
    }
    parcels_.clear();
    supervisor_.send(delivery);
  }

  void publish(const Lease& lease) {
    if (auto folder = std::exchange(folder_, std::nullopt)) {
      StagedFolder(std::move(*folder), writer_, lease).publish();
    }
    if (parcels_.empty()) return;
    storage::in_parallel(parcels_.size(), [this](size_t index) {
      auto& [uri, owner, bytes, staged, receipts] = parcels_[index];
      if (staged) return staged->adopt(receipts);
      storage::discard_earlier(uri, writer_);
      staged = storage::stage(uri, {&bytes, 1}, writer_);
    });
    check_lease(lease);
    for (const Parcel& parcel : parcels_)
      discard_ousted(lease, parcel.uri, parcel.staged->handle());
    storage::in_parallel(parcels_.size(),
                         [this](size_t index) { parcels_[index].staged->publish(); });
  }

  const Setup& setup_;
  const Placement placement_;
  UploaderLink& supervisor_;
  const storage::Writer writer_ = noted_writer(
      setup_.job.uid, placement_.attempt, [this](const Staging& each) { supervisor_.send(each); });
  Link<UploaderAnswer, ToUploader> rank_;
  std::deque<Parcel> parcels_;
  std::optional<FolderFiles> folder_;
};

}  // namespace

std::unique_ptr<Committer> item_committer(const Placement& placement, RankLink& link, Fd uploader) {
  return std::make_unique<ItemCommitter>(placement, link, std::move(uploader));
}

void run_uploader(const Setup& setup, const Placement& placement, Fd link, Fd rank) {
  UploaderLink supervisor(std::move(link));
  try {
    Uploader(setup, placement, supervisor, std::move(rank)).run();
    supervisor.send(Finished{});
  } catch (...) {
    const Error error = current_error();
    supervisor.send(Failed{{error.reason(), error.what()}});
  }
}

}  // namespace rankrun::worker::output
