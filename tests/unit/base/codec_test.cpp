#include "base/codec.hpp"
#include "support.hpp"

namespace rrun {
namespace {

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
