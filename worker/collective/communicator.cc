#include "worker/collective/communicator.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "common/base/meters.h"
#include "worker/collective/arithmetic.h"
#include "worker/collective/ballot.h"
#include "worker/collective/checks.h"

namespace rankrun::worker::collective {
namespace {

// Where the result of an operation on `in` goes.
Tensor output(const CallCheck& check, Device& device, const Tensor& in, const Shape& shape,
              const Communicator::OptionalTensor& out) {
  check.on_device(in);
  if (!out) return device.allocate(in.dtype, shape);
  check.fits(in, shape, *out);
  check.apart(in, *out);
  return *out;
}

// The transfer that announces another.
std::optional<Transfer> announcement(Device& device, const Transfer* transfer) {
  if (transfer == nullptr) return std::nullopt;
  const Envelope envelope = envelope_of(*transfer);
  const Tensor tensor = host_tensor(DType::Int64, {std::ssize(envelope)});
  std::memcpy(tensor.data.get(), envelope.data(), sizeof envelope);
  return Transfer{device.to_device(tensor), transfer->peer};
}

}  // namespace

Communicator::Communicator(std::unique_ptr<Transport> transport, Device& device, int rank, int size)
    : transport_(std::move(transport)),
      device_(device),
      rank_(rank),
      size_(size),
      // Nobody asks a lone rank how far it has come.
      ledger_(std::make_shared<Ledger>(rank, size, size > 1 ? device.marks() : nullptr)),
      account_(ledger_->world()) {}

Communicator::Communicator(std::unique_ptr<Transport> transport, const Communicator& parent,
                           Ledger::Account& account, int rank)
    : transport_(std::move(transport)),
      device_(parent.device_),
      rank_(rank),
      size_(std::ssize(account.members)),
      ledger_(parent.ledger_),
      account_(account) {}

void Communicator::perform(const Call& call, const auto& operation) {
  const bool on_cpu = device_.kind() == DeviceKind::Cpu;
  const bool has_work = call.tensor == nullptr || call.tensor->element_count() > 0;
  const Ledger::Entry entry(*ledger_, account_, call, /*queued=*/has_work && !on_cpu);
  if (Ballot ballot{{entry.digest()}}; on_cpu) agree_on(ballot);
  if (has_work) operation();
}

// MPICH answers calls that differ with a crash or garbage, either of which would hide the cause.
void Communicator::agree_on(Ballot& ballot) {
  if (size_ > 1) transport_->poll(ballot);
  while (!ballot.vote.is_unanimous) ::pause();
}

void Communicator::reduce_on_ballot(const Call& call, const Tensor& out) {
  const Ledger::Entry entry(*ledger_, account_, call, /*queued=*/false);
  const auto count = static_cast<uint32_t>(out.element_count());
  const size_t bytes = count * size_of(out.dtype);
  Ballot ballot{{entry.digest(), out.dtype, call.op.value(), count}};
  std::copy_n(call.tensor->data.get(), bytes, ballot.values.data());
  agree_on(ballot);
  std::copy_n(ballot.values.data(), bytes, out.data.get());
}

Tensor Communicator::all_reduce(const Tensor& in, ReduceOp op, const OptionalTensor& out) {
  const CallCheck check{"all_reduce", size_, device_.kind()};
  check.reducible(in, op);
  const bool in_place = out && out->data == in.data;
  if (in_place) check.fits(in, in.shape, *out);
  Tensor result = in_place ? *out : output(check, device_, in, in.shape, out);
  const Call call{check.operation, &in, op};
  if (check.device == DeviceKind::Cpu && op != ReduceOp::Average &&
      in.byte_count() <= sizeof(Ballot::values)) {
    reduce_on_ballot(call, result);
  } else {
    perform(call, [&] { reduce(&Transport::all_reduce, in, result, op); });
  }
  return result;
}

Tensor Communicator::reduce_scatter(const Tensor& in, ReduceOp op, const OptionalTensor& out) {
  const CallCheck check{"reduce_scatter", size_, device_.kind()};
  check.reducible(in, op);
  Tensor result = output(check, device_, in, check.split(in), out);
  perform({check.operation, &in, op}, [&] { reduce(&Transport::reduce_scatter, in, result, op); });
  return result;
}

Tensor Communicator::all_gather(const Tensor& in, const OptionalTensor& out) {
  const CallCheck check{"all_gather", size_, device_.kind()};
  Tensor result = output(check, device_, in, check.joined(in), out);
  perform({check.operation, &in}, [&] { transport_->all_gather(in, result); });
  return result;
}

Tensor Communicator::all_to_all(const Tensor& in, const OptionalTensor& out) {
  const CallCheck check{"all_to_all", size_, device_.kind()};
  check.split(in);
  Tensor result = output(check, device_, in, in.shape, out);
  perform({check.operation, &in}, [&] { transport_->all_to_all(in, result); });
  return result;
}

void Communicator::broadcast(const Tensor& tensor, int root) {
  const CallCheck check{"broadcast", size_, device_.kind()};
  check.member("root", root);
  check.on_device(tensor);
  perform({check.operation, &tensor, {}, root}, [&] { transport_->broadcast(tensor, root); });
}

void Communicator::scatter(const OptionalTensor& whole, const Tensor& part, int root) {
  const CallCheck check{"scatter", size_, device_.kind()};
  check.member("root", root);
  check.on_device(part);
  if (rank_ == root) {
    if (!whole) check.refuse("the root has no tensor to scatter");
    output(check, device_, *whole, check.split(*whole), part);
  }
  perform({check.operation, &part, {}, root},
          [&] { transport_->scatter(rank_ == root ? *whole : Tensor(), part, root); });
}

Communicator::OptionalTensor Communicator::gather(const Tensor& part, int root,
                                                  const OptionalTensor& whole) {
  const CallCheck check{"gather", size_, device_.kind()};
  check.member("root", root);
  check.on_device(part);
  OptionalTensor result;
  if (rank_ == root) result = output(check, device_, part, check.joined(part), whole);
  perform({check.operation, &part, {}, root},
          [&] { transport_->gather(part, result.value_or(Tensor()), root); });
  return result;
}

// On the CPU, the members' agreement on the call is the barrier.
void Communicator::barrier() {
  perform({"barrier"}, [&] {
    if (device_.kind() != DeviceKind::Cpu) transport_->barrier();
  });
}

void Communicator::wait() {
  const Ledger::Entry entry(*ledger_);
  transport_->wait();
}

Communicator& Communicator::subgroup(const std::vector<int>& ranks) {
  if (const auto known = subgroups_.find(ranks); known != subgroups_.end()) return *known->second;
  const int place = CallCheck{"subgroup", size_}.place_in(ranks, rank_);
  if (std::ssize(ranks) == size_ && std::ranges::is_sorted(ranks)) return *this;
  Ledger::Account& account = ledger_->open(account_, ranks, /*is_messages=*/false);
  const Ledger::Entry entry(*ledger_, account, {"subgroup"}, /*queued=*/false);
  std::unique_ptr<Communicator> group(
      new Communicator(transport_->subgroup(ranks, place), *this, account, place));
  return *(subgroups_[ranks] = std::move(group));
}

void Communicator::finish() {
  // The map's order is the same on all ranks, so none waits for a member that is in another group.
  for (const auto& [ranks, group] : subgroups_) group->finish();
  transport_->finish();
}

// What the transport cannot reduce goes through it in a wider dtype, converted on the host.
void Communicator::reduce(Reduction reduction, const Tensor& in, const Tensor& out, ReduceOp op) {
  Transport& transport = *transport_;
  if (transport.reduces(in.dtype, op)) return (transport.*reduction)(in, out, op);

  const DType wide = widened(in.dtype);
  const Tensor wide_in = wide == in.dtype ? in : device_.to_device(widen(fetch(in)));
  const Tensor wide_out = wide == in.dtype ? out : device_.allocate(wide, out.shape);
  (transport.*reduction)(wide_in, wide_out, op == ReduceOp::Average ? ReduceOp::Sum : op);
  const Tensor result = fetch(wide_out);
  if (op == ReduceOp::Average) divide(result, size_);
  device_.copy(narrow(result, out.dtype), out);
}

void Communicator::exchange(std::string_view operation, const Transfer* outgoing,
                            const Transfer* incoming) {
  const CallCheck check{operation, size_, device_.kind()};
  int with_itself = 0;
  for (const Transfer* transfer : {outgoing, incoming}) {
    if (transfer == nullptr) continue;
    check.member("peer", transfer->peer);
    check.on_device(transfer->tensor);
    if (transfer->peer == rank_) ++with_itself;
  }
  if (with_itself == 1) check.refuse("rank {} would wait for itself for ever", rank_);
  if (outgoing != nullptr && incoming != nullptr) check.apart(outgoing->tensor, incoming->tensor);

  std::optional<Ledger::Entry> sending;
  std::optional<Ledger::Entry> receiving;
  if (outgoing != nullptr && with_itself == 0) {
    sending.emplace(*ledger_, ledger_->open(account_, {rank_, outgoing->peer}, true), Call{"send"},
                    false);
    meters().collective_bytes += outgoing->tensor.byte_count();
  }
  if (incoming != nullptr && with_itself == 0) {
    receiving.emplace(*ledger_, ledger_->open(account_, {incoming->peer, rank_}, true),
                      Call{"recv"}, false);
  }

  wait();
  const std::optional<Transfer> sent = announcement(device_, outgoing);
  const std::optional<Transfer> received = announcement(device_, incoming);
  transport_->exchange(sent ? &*sent : nullptr, received ? &*received : nullptr);
  if (incoming != nullptr) {
    Envelope arrived{};
    std::memcpy(arrived.data(), fetch(received->tensor).data.get(), sizeof arrived);
    check.expected(arrived, *incoming);
  }
  transport_->exchange(outgoing, incoming);
}

// Waits through the transport, which notices a failed collective where the device would hang.
Tensor Communicator::fetch(const Tensor& tensor) {
  wait();
  return device_.to_host(tensor);
}

}  // namespace rankrun::worker::collective
