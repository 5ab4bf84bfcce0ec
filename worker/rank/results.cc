#include "worker/rank/results.h"

#include <algorithm>
#include <cstring>

#include "operator/api/uris.h"
#include "worker/rank/tensor_types.h"
#include "worker/sharding/assembly.h"
#include "worker/storage/checksum.h"

namespace rankrun {
namespace {

std::string pack(std::vector<std::string> fields) {
  return encode(Message{.fields = std::move(fields)});
}

// Bytes cross between ranks as the function's own messages do: on CUDA, through the GPUs.
class WorldCourier final : public Courier {
 public:
  WorldCourier(Communicator& world, std::vector<Tensor> shards)
      : world_(world), shards_(std::move(shards)) {}

  void bring(const Portion& portion, std::span<std::byte> into) override {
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

  void send(const Portion& portion, int to) override {
    const Tensor bytes = world_.device().to_device(bytes_of(portion));
    world_.send({bytes, to, kTag});
    world_.wait();
  }

 private:
  static constexpr int kTag = INT32_MIN;

  Tensor bytes_of(const Portion& portion) const {
    const Buffer& data = shards_[portion.tensor].data;
    return {DType::UInt8,
            {static_cast<int64_t>(portion.size)},
            Buffer(data, data.get() + portion.offset)};
  }

  Communicator& world_;
  std::vector<Tensor> shards_;
};

class ResultStager {
 public:
  ResultStager(const Assignment& rank, std::string_view item, Communicator& world,
               const std::vector<Tensor>& results, Outbox& outbox)
      : rank_(rank),
        files_(result_files(rank.setup.job, item)),
        world_(world),
        results_(results),
        outbox_(outbox) {}

  std::vector<OutputRecord> run() {
    const std::vector<std::string> facts = rank_.link.pass(Barrier::Gather, own_facts());
    if (is_first_) share_wholes(facts);
    for (size_t index = 0; is_first_ && index < files_.size(); ++index) {
      if (!is_spread(files_[index])) continue;
      rank_.link.put(fmt::format("staging-{}", index), outbox_.begin_parts(locate(files_[index])));
    }
    rank_.link.barrier();

    std::vector<OutputRecord> records;
    for (size_t index = 0; index < files_.size(); ++index) {
      if (is_spread(files_[index])) {
        const std::string handle = rank_.link.get(fmt::format("staging-{}", index));
        records.push_back(assemble(files_[index], handle));
      } else if (is_first_) {
        records.push_back(stage_whole(files_[index]));
      }
    }
    if (!is_first_) records.clear();
    return records;
  }

 private:
  storage::Uri locate(const ResultFile& file) const { return {file.uri, rank_.setup.base_folder}; }

  bool is_spread(const ResultFile& file) const {
    return world_.size() > 1 &&
           std::ranges::any_of(file.results, [&](size_t i) { return !wanted_[i].shard.empty(); });
  }

  std::string own_facts() const {
    std::vector<std::string> fields;
    for (size_t index = 0; index < results_.size(); ++index) {
      const Tensor& result = results_[index];
      const std::span<const std::byte> data(result.data.get(), result.byte_count());
      const bool is_compared =
          !wanted_[index].uri.empty() && has_copies(mesh_, wanted_[index].shard);
      fields.push_back(encode_type(result));
      fields.push_back(is_compared ? storage::checksum({&data, 1}) : "");
    }
    return pack(std::move(fields));
  }

  void share_wholes(const std::vector<std::string>& facts) const {
    std::vector<Message> by_rank(facts.size());
    std::ranges::transform(facts, by_rank.begin(), decode_message);
    for (size_t index = 0; index < wanted_.size(); ++index) {
      if (wanted_[index].uri.empty()) continue;
      std::vector<ShardFacts> shards;
      shards.reserve(by_rank.size());
      for (const Message& rank : by_rank) {
        shards.push_back({decode_type(rank.field(2 * index)), rank.field(2 * index + 1)});
      }
      const Joined joined = join(index, shards);
      std::vector<std::string> fields{encode_type(joined.type)};
      for (const Shape& extents : joined.extents) fields.push_back(encode_shape(extents));
      rank_.link.put(fmt::format("result-{}", index), pack(std::move(fields)));
    }
  }

  Joined join(size_t index, const std::vector<ShardFacts>& shards) const try {
    return join_shards(mesh_, wanted_[index].shard, shards);
  } catch (const Error& error) {
    const auto* misfit = dynamic_cast<const Misfit*>(&error);
    throw Accusation{{Reason::BadModule, fmt::format("spec.results[{}]: {}", index, error.what()),
                      misfit == nullptr ? std::nullopt : misfit->rank}};
  }

  SpreadTensor spread_tensor(size_t index) const {
    const Message whole = decode_message(rank_.link.get(fmt::format("result-{}", index)));
    SpreadTensor tensor{wanted_[index].key, wanted_[index].shard, {decode_type(whole.field(0))}};
    for (size_t field = 1; field < whole.fields.size(); ++field) {
      tensor.joined.extents.push_back(decode_shape(whole.field(field)));
    }
    return tensor;
  }

  OutputRecord stage_whole(const ResultFile& file) const {
    std::vector<KeyedTensor> tensors;
    tensors.reserve(file.results.size());
    for (const size_t index : file.results)
      tensors.push_back({wanted_[index].key, results_[index]});
    return outbox_.put(locate(file),
                       std::make_unique<EncodedFile>(format_of(file.uri), std::move(tensors)));
  }

  // Only rank 0 has the staging, and only its record is whole.
  OutputRecord assemble(const ResultFile& file, const std::string& handle) const {
    std::vector<SpreadTensor> tensors;
    std::vector<Tensor> shards;
    for (const size_t index : file.results) {
      tensors.push_back(spread_tensor(index));
      shards.push_back(results_[index]);
    }
    const Assembly assembly(format_of(file.uri), mesh_, tensors);
    WorldCourier courier(world_, std::move(shards));
    PartWriter writer(locate(file), handle);
    assembly.write(rank_.placement.rank, courier, writer);

    std::vector<std::string> fields;
    for (const auto& [index, size, crc, receipt] : writer.finish()) {
      const Shape numbers{index, static_cast<int64_t>(size), static_cast<int64_t>(crc)};
      fields.insert(fields.end(), {encode_shape(numbers), receipt});
    }
    std::vector<WrittenPart> parts;
    for (const std::string& bytes : rank_.link.pass(Barrier::Gather, pack(std::move(fields)))) {
      const Message rank = decode_message(bytes);
      for (size_t field = 0; field < rank.fields.size(); field += 2) {
        const Shape numbers = decode_shape(rank.field(field));
        parts.emplace_back(numbers.at(0), numbers.at(1), numbers.at(2), rank.field(field + 1));
      }
    }
    if (!is_first_) return {};
    const auto [size, checksum, receipts] = seal(std::move(parts));
    outbox_.adopt(locate(file), receipts);
    return {locate(file).redacted(), size, checksum, assembly.tensors()};
  }

  const Assignment& rank_;
  const std::vector<ResultFile> files_;
  Communicator& world_;
  const std::vector<Tensor>& results_;
  Outbox& outbox_;
  const std::vector<Result>& wanted_ = rank_.setup.job.spec.results;
  const Mesh mesh_ = mesh_of(rank_.setup.job.spec);
  const bool is_first_ = rank_.placement.rank == 0;
};

}  // namespace

std::vector<OutputRecord> stage_results(const Assignment& rank, std::string_view item,
                                        Communicator& world, const std::vector<Tensor>& results,
                                        Outbox& outbox) {
  return ResultStager(rank, item, world, results, outbox).run();
}

}  // namespace rankrun
