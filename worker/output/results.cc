#include "worker/output/results.h"

#include <algorithm>
#include <cstring>
#include <iterator>

#include "common/api/uris.h"
#include "data/sharding/assembly.h"
#include "data/storage/copy.h"

namespace rankrun::worker::output {
namespace {

// What a rank tells of one of its results.
struct Facts {
  DType dtype;
  Shape shape;
  std::string checksum;
};

// Joined, as rank 0 tells it.
struct Whole {
  DType dtype;
  Shape shape;
  std::vector<Shape> extents;
};

// Bytes cross between ranks as the function's own messages do: on CUDA, through the GPUs.
class WorldCourier final : public sharding::Courier {
 public:
  WorldCourier(collective::Communicator& world, std::vector<Tensor> shards)
      : world_(world), shards_(std::move(shards)) {}

  void bring(const sharding::Portion& portion, std::span<std::byte> into) override {
    const Tensor place{DType::UInt8, {std::ssize(into)}, Buffer(Buffer(), into.data())};
    Device& device = world_.device();
    if (portion.rank == world_.rank()) {
      std::memcpy(into.data(), bytes_of(portion).data.get(), into.size());
    } else if (device.kind() == DeviceKind::Cpu) {
      world_.recv({place, portion.rank, kTag});
    } else {
      const Tensor arrived = device.allocate(place.dtype, place.shape);
      world_.recv({arrived, portion.rank, kTag});
      world_.wait();
      device.copy(arrived, place);
    }
  }

  void send(const sharding::Portion& portion, int to) override {
    const Tensor bytes = world_.device().to_device(bytes_of(portion));
    world_.send({bytes, to, kTag});
    world_.wait();
  }

 private:
  static constexpr int kTag = INT32_MIN;

  Tensor bytes_of(const sharding::Portion& portion) const {
    const Buffer& data = shards_[portion.tensor].data;
    return {DType::UInt8,
            {static_cast<int64_t>(portion.size)},
            Buffer(data, data.get() + portion.offset)};
  }

  collective::Communicator& world_;
  std::vector<Tensor> shards_;
};

class ResultStager {
 public:
  ResultStager(const ResultPlan& plan, const Mesh& mesh, const std::vector<Tensor>& results,
               collective::Communicator& world, RankLink& link, Committer& committer)
      : wanted_(plan.results),
        files_(plan.files),
        mesh_(mesh),
        results_(results),
        world_(world),
        link_(link),
        committer_(committer) {}

  std::vector<OutputRecord> run() {
    const std::vector<std::string> facts = link_.gather(encode(own_facts()));
    if (is_first_) share_wholes(facts);
    for (size_t index = 0; is_first_ && index < files_.size(); ++index) {
      if (!is_spread(files_[index])) continue;
      link_.put(fmt::format("staging-{}", index), committer_.begin_parts(locate(files_[index])));
    }
    link_.barrier();

    std::vector<OutputRecord> records;
    for (size_t index = 0; index < files_.size(); ++index) {
      if (is_spread(files_[index])) {
        const std::string handle = link_.get(fmt::format("staging-{}", index));
        records.push_back(assemble(files_[index], handle));
      } else if (is_first_) {
        records.push_back(stage_whole(files_[index]));
      }
    }
    if (!is_first_) records.clear();
    return records;
  }

 private:
  static storage::Uri locate(const ResultFile& file) { return {file.uri, "/"}; }

  bool is_spread(const ResultFile& file) const {
    return world_.size() > 1 &&
           std::ranges::any_of(file.results, [&](size_t i) { return !wanted_[i].shard.empty(); });
  }

  std::vector<Facts> own_facts() const {
    std::vector<Facts> facts;
    for (size_t index = 0; index < results_.size(); ++index) {
      const Tensor& result = results_[index];
      const std::span<const std::byte> data(result.data.get(), result.byte_count());
      const bool is_compared =
          !wanted_[index].uri.empty() && has_copies(mesh_, wanted_[index].shard);
      facts.push_back(
          {result.dtype, result.shape, is_compared ? storage::checksum({&data, 1}) : ""});
    }
    return facts;
  }

  void share_wholes(const std::vector<std::string>& facts) const {
    std::vector<std::vector<Facts>> by_rank(facts.size());
    std::ranges::transform(facts, by_rank.begin(), decode<std::vector<Facts>>);
    for (size_t index = 0; index < wanted_.size(); ++index) {
      if (wanted_[index].uri.empty()) continue;
      std::vector<ShardFacts> shards;
      shards.reserve(by_rank.size());
      for (const std::vector<Facts>& rank : by_rank) {
        const auto& [dtype, shape, checksum] = rank.at(index);
        shards.push_back({{dtype, shape}, checksum});
      }
      const auto [type, extents] = join(index, shards);
      link_.put(fmt::format("result-{}", index), encode(Whole{type.dtype, type.shape, extents}));
    }
  }

  Joined join(size_t index, const std::vector<ShardFacts>& shards) const try {
    return join_shards(mesh_, wanted_[index].shard, shards);
  } catch (const Error& error) {
    const auto* misfit = dynamic_cast<const Misfit*>(&error);
    throw Accusation{{Reason::BadModule, fmt::format("spec.results[{}]: {}", index, error.what()),
                      misfit == nullptr ? std::nullopt : misfit->rank}};
  }

  sharding::SpreadTensor spread_tensor(size_t index) const {
    const auto [dtype, shape, extents] = decode<Whole>(link_.get(fmt::format("result-{}", index)));
    return {wanted_[index].key, wanted_[index].shard, {{dtype, shape}, extents}};
  }

  OutputRecord stage_whole(const ResultFile& file) const {
    std::vector<KeyedTensor> tensors;
    tensors.reserve(file.results.size());
    for (const size_t index : file.results)
      tensors.push_back({wanted_[index].key, results_[index]});
    return committer_.put(locate(file), std::make_unique<sharding::EncodedFile>(
                                            format_of(file.uri), std::move(tensors)));
  }

  // Only rank 0 has the staging, and only its record is whole.
  OutputRecord assemble(const ResultFile& file, const std::string& handle) const {
    std::vector<sharding::SpreadTensor> tensors;
    std::vector<Tensor> shards;
    for (const size_t index : file.results) {
      tensors.push_back(spread_tensor(index));
      shards.push_back(results_[index]);
    }
    const sharding::Assembly assembly(format_of(file.uri), mesh_, tensors);
    WorldCourier courier(world_, std::move(shards));
    sharding::PartWriter writer(locate(file), handle);
    assembly.write(world_.rank(), courier, writer);

    std::vector<sharding::WrittenPart> parts;
    for (const std::string& bytes : link_.gather(encode(writer.finish()))) {
      std::ranges::move(decode<std::vector<sharding::WrittenPart>>(bytes),
                        std::back_inserter(parts));
    }
    if (!is_first_) return {};
    const auto [size, checksum, receipts] = sharding::seal(std::move(parts));
    committer_.adopt(locate(file), receipts);
    return {locate(file).redacted(), size, checksum, assembly.tensors()};
  }

  const std::vector<Result>& wanted_;
  const std::vector<ResultFile>& files_;
  const Mesh& mesh_;
  const std::vector<Tensor>& results_;
  collective::Communicator& world_;
  RankLink& link_;
  Committer& committer_;
  const bool is_first_ = world_.rank() == 0;
};

}  // namespace

std::vector<OutputRecord> stage_results(const ResultPlan& plan, const Mesh& mesh,
                                        const std::vector<Tensor>& results,
                                        collective::Communicator& world, RankLink& link,
                                        Committer& committer) {
  return ResultStager(plan, mesh, results, world, link, committer).run();
}

}  // namespace rankrun::worker::output
