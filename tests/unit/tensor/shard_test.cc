// tests/storage checks the same format against NumPy itself.

#include "data/tensor/shard.h"

#include <algorithm>
#include <cstring>
#include <random>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "common/base/error.h"

namespace rankrun {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

// Also checks read_shard's promises: no read past the end, and no memory for data that is absent.
std::vector<Tensor> parse(const std::string& file) {
  const auto read = [&](uint64_t offset, std::span<std::byte> into) {
    if (offset + into.size() > file.size()) throw std::logic_error("a read past the end");
    std::memcpy(into.data(), &file[offset], into.size());
  };
  return read_shard(file.size(), read, [&](size_t bytes) {
    if (bytes > file.size()) throw std::logic_error("an allocation larger than the file");
    return allocate_host(bytes);
  });
}

// Empty if the file is accepted.
std::string refusal(const std::string& file) {
  try {
    parse(file);
    return "";
  } catch (const Error& error) {
    EXPECT_EQ(error.reason(), Reason::BadInput);
    return error.what();
  }
}

std::string record(std::string_view dictionary, std::string_view data = "", char version = 1) {
  const auto length = static_cast<uint32_t>(dictionary.size());
  const std::string_view length_bytes(reinterpret_cast<const char*>(&length), version == 1 ? 2 : 4);
  return fmt::format("{}{}{}{}{}{}", kNpyMagic, version, '\0', length_bytes, dictionary, data);
}

std::string dictionary(std::string_view descr, std::string_view shape, bool fortran = false) {
  return fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}\n", descr,
                     fortran ? "True" : "False", shape);
}

std::string bytes_of(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.data.get()), tensor.byte_count()};
}

std::string record_of(const Tensor& tensor) {
  return npy_header(tensor.dtype, tensor.shape) + bytes_of(tensor);
}

int pick(int low, int high) { return *rc::gen::resize(100, rc::gen::inRange(low, high)); }

// One extent may pass the size of a transposition's tile.
Tensor any_tensor() {
  Tensor tensor{static_cast<DType>(pick(0, static_cast<int>(DType::Complex256) + 1))};
  tensor.shape.resize(pick(0, 5));
  for (int64_t& extent : tensor.shape) extent = pick(0, 12) == 0 ? 0 : pick(1, 5);
  if (!tensor.shape.empty()) tensor.shape[pick(0, tensor.shape.size())] *= pick(1, 20);
  tensor.data = allocate_host(tensor.byte_count());
  std::minstd_rand random(pick(1, 1 << 30));
  std::generate_n(tensor.data.get(), tensor.byte_count(), [&] { return std::byte(random() >> 8); });
  return tensor;
}

RC_GTEST_PROP(Shard, RecordsComeBackInOrder, ()) {
  std::vector<Tensor> written(pick(1, 5));
  std::string file;
  for (Tensor& tensor : written) file += record_of(tensor = any_tensor());
  const std::vector<Tensor> read = parse(file);
  RC_ASSERT(read.size() == written.size());
  for (size_t i = 0; i < read.size(); ++i) {
    RC_ASSERT(describe(read[i]) == describe(written[i]));
    RC_ASSERT(bytes_of(read[i]) == bytes_of(written[i]));
  }
}

RC_GTEST_PROP(Shard, FortranOrderIsTheReverseOfAllAxes, ()) {
  const Tensor tensor = any_tensor();
  const size_t size = size_of(tensor.dtype);
  std::string data(tensor.byte_count(), '\0');
  for (int64_t element = 0; element < tensor.element_count(); ++element) {
    int64_t place = 0;
    int64_t rest = element;
    for (size_t axis = tensor.shape.size(); axis-- > 0; rest /= tensor.shape[axis]) {
      place = place * tensor.shape[axis] + rest % tensor.shape[axis];
    }
    std::memcpy(&data[place * size], tensor.data.get() + element * size, size);
  }
  const std::string descr = fmt::format("'<{}'", type_code(tensor.dtype));
  const std::string file = record(dictionary(descr, describe(tensor.shape), true), data);
  RC_ASSERT(bytes_of(parse(file).at(0)) == bytes_of(tensor));
}

RC_GTEST_PROP(Shard, EveryProperPrefixIsTruncated, ()) {
  const std::string file = record_of(any_tensor());
  RC_ASSERT(refusal(file.substr(0, pick(1, file.size()))).contains("truncated"));
}

RC_GTEST_PROP(Shard, ADamagedHeaderIsRefusedOrDescribesTheFile, ()) {
  const Tensor tensor = any_tensor();
  const size_t header_size = npy_header(tensor.dtype, tensor.shape).size();
  for (int round = 0; round < 20; ++round) {
    std::string file = record_of(tensor);
    file[pick(0, 80)] = *rc::gen::elementOf("0123456789(){}[]',:-<>LT \n\0\2\xff"s);
    if (refusal(file).empty()) {
      RC_ASSERT(parse(file).at(0).byte_count() == file.size() - header_size);
    }
  }
}

TEST(Shard, ReadsHeadersFromOtherWritersAndEveryVersion) {
  for (const std::string& file : {
           record(dictionary("'<i2'", "(2,)"), "\1\0\2\0"s, 2),
           record(dictionary("'<i2'", "(2,)"), "\1\0\2\0"s, 3),
           record(dictionary("'>i2'", "(2,)"), "\0\1\0\2"s),
           record(dictionary("'=i2'", "(2L,)"), "\1\0\2\0"s),
           record(R"({"shape":(2,),"fortran_order":True,"descr":"i2"})", "\1\0\2\0"s),
       }) {
    const Tensor tensor = parse(file).at(0);
    EXPECT_EQ(describe(tensor), "int16 (2,)") << file;
    EXPECT_EQ(bytes_of(tensor), "\1\0\2\0"s) << file;
  }
}

TEST(Shard, SwapsTheHalvesOfAComplexNumberSeparately) {
  EXPECT_EQ(bytes_of(parse(record(dictionary("'>c8'", "()"), "abcdefgh")).at(0)), "dcbahgfe");
}

TEST(Shard, RefusalsNameTheirCause) {
  const std::string good = record(dictionary("'|u1'", "(1,)"), "x");
  std::string many_axes = "(";
  for (size_t i = 0; i <= kMaxDimensions; ++i) many_axes += "1,";
  const std::pair<std::string, std::string> cases[] = {
      {"", "the file is empty"},
      {"1,2,3\n", "not a .npy file"},
      {"PK\3\4rest", "a zip archive"},
      {"\x80\4\x95", "a Python pickle"},
      {"\xEF\xBB\xBF\r\n<!DOCTYPE html>", "an HTML or XML page"},
      {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
      {good + "\n", "record 0 is followed by 1 byte of something other"},
      {good + good.substr(0, 20), "record 1: the file is truncated"},
      {record("{}", "", 4), "version is 4.0"},
      {record(std::string(kMaxNpyHeaderBytes + 1, ' '), "", 2), "the limit is 65536"},
      {record(dictionary("'|O'", "(1,)")), "an object array"},
      {record(dictionary("'<U3'", "(1,)")), "a string array"},
      {record(dictionary("'<M8[ns]'", "(1,)")), "a datetime"},
      {record(dictionary("[('a', '<i4')]", "(1,)")), "a structured array"},
      {record(dictionary("'|V3'", "(1,)")), R"(dtype "|V3" is not supported)"},
      {record(dictionary("''", "(1,)")), R"(dtype "" is not supported)"},
      {record(dictionary("'<f4'", "(1000000000000,)"), "1234"), "4000000000000 bytes, but only 4"},
      {record(dictionary("'<f4'", "(4294967296, 4294967296)")), "overflows"},
      {record(dictionary("'<f4'", "(0, 4294967296, 4294967296)")), "overflows"},
      {record(dictionary("'<f4'", "(99999999999999999999,)")), "expected an extent"},
      {record(dictionary("'<f4'", "(-1,)")), "expected an extent"},
      {record(dictionary("'<f4'", many_axes + ")")), "65 dimensions"},
      {record("{'descr': '<f4', 'shape': ()}"), R"(no key "fortran_order")"},
      {record("{'shape': (), 'shape': ()}"), R"(repeated key "shape")"},
      {record(dictionary("'|u1'", "()") + "x", "x"), "expected its end"},
  };
  for (const auto& [file, cause] : cases) EXPECT_THAT(refusal(file), HasSubstr(cause));
}

TEST(Shard, AFailedReadIsNotBlamedOnTheFile) {
  const auto read = [](uint64_t, std::span<std::byte>) {
    throw Error(Reason::StorageError, "down");
  };
  EXPECT_THAT([&] { read_shard(200, read, allocate_host); },
              testing::Throws<Error>(testing::Property(&Error::reason, Reason::StorageError)));
}

TEST(HostMemory, IsAlignedAndNeverNull) {
  for (const size_t bytes : {0, 1, 5 << 20}) {
    const Buffer buffer = allocate_host(bytes);
    ASSERT_NE(buffer, nullptr);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.get()) % 64, 0);
  }
}

}  // namespace
}  // namespace rankrun
