#include "base/codec.hpp"
#include "support.hpp"

namespace rrun {
namespace {

TEST(Codec, ReadsWhatTheLibraryWrites) {
  using Whole = std::numeric_limits<std::int64_t>;
  const double infinity = std::numeric_limits<double>::infinity();
  Json all = {nullptr, true, false, 0.5, 0.1, 1e300, -2.5, infinity, -infinity, Whole::min(), Whole::max(), UINT64_MAX};
  for (const int size : {0, 23, 24, 255, 256, 65'535, 65'536}) {
    const auto count = static_cast<std::size_t>(size);
    all.push_back({{"number", size}, {"negative", -size - 1}, {std::string(count, '\xff'), std::vector<int>(count)}});
  }
  EXPECT_EQ(parse_cbor(to_cbor(all)), all);
  EXPECT_TRUE(std::isnan(from_cbor<double>(to_cbor(std::nan("")))));
}

TEST(Codec, RefusesWhatIsCutShortTooDeepOrForeign) {
  const std::string whole = to_cbor({{"key", {1, 1000, 0.1, "text"}}});
  Words damaged = {whole + "\x01", std::string(kMaxCborDepth, '\x81') + "\x01",
                   "\xa1\x01\x01", "\xc1\x01",
                   "Az",           "\x9f\xff",
                   "\xf7",         "\x9b" + std::string(8, '\xff')};
  for (std::size_t size = 0; size < whole.size(); ++size) damaged.push_back(whole.substr(0, size));
  for (const std::string& bytes : damaged) EXPECT_TRUE(fails_with("damaged data", [&] { parse_cbor(bytes); }));
  EXPECT_TRUE(parse_cbor(std::string(kMaxCborDepth - 1, '\x81') + "\x01").is_array());
}

TEST(Codec, RefusesARealNumberThatAWholeOneCannotHold) {
  enum class Kind { kFirst };
  EXPECT_EQ(from_cbor<int>(to_cbor(7.0)), 7);
  for (const double real : {1e30, -1e30, std::nan("")}) {
    EXPECT_TRUE(fails_with("damaged data", [&] { from_cbor<std::uint64_t>(to_cbor(real)); })) << real;
    EXPECT_TRUE(fails_with("damaged data", [&] { from_cbor<Kind>(to_cbor(real)); })) << real;
  }
}

}  // namespace
}  // namespace rrun
