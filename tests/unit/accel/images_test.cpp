#include "accel/tool_output.hpp"
#include "accel/vendor.hpp"
#include "support.hpp"

namespace rrun {
namespace {

TEST(Images, GaudiFollowsTheDriverAndTheCards) {
  const auto release = [](const std::string& driver, const std::string& card) {
    const auto choice = vendor_by_id("gaudi").choose_image({"gaudi", driver, {{.name = card}}}, "x86_64");
    return choice ? split(choice->image, '/').at(2) : "none";
  };
  EXPECT_EQ(release("1.7.0", "HL-205"), "1.7.0");
  EXPECT_EQ(release("1.15.2", "HL-225"), "1.15.3");
  EXPECT_EQ(release("1.23.0", "HL-205"), "1.21.4");
  EXPECT_EQ(release("1.1.0", "HL-205"), "none");
  EXPECT_EQ(release("", "HL-205"), "none");
}

}  // namespace
}  // namespace rrun
