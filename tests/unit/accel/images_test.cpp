#include "accel/cuda.hpp"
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

std::string cuda_image(int capability, const std::string& driver, std::string_view architecture = "x86_64") {
  const auto choice = cuda_image_for({"nvidia", driver, {{.capability = capability}}}, architecture);
  return choice ? choice->image : "none";
}

TEST(Images, EveryRowForCudaIsReachableAndFitsWhatItIsChosenFor) {
  for (const CudaImage& row : cuda_images()) {
    const std::string driver = fmt::format("{}.1", row.least_driver);
    EXPECT_EQ(cuda_image(row.least_capability, driver, row.architecture), row.name);
    EXPECT_EQ(cuda_misfit({"nvidia", driver, {{.capability = row.least_capability}}}, row.name), "");
  }
  EXPECT_EQ(cuda_image(35, "470.1"), "none");
}

TEST(Images, CudaFitsTheCardAsWellAsTheDriver) {
  const Inventory v100{"nvidia", "580.95", {{.name = "Tesla V100-SXM2-16GB"}}};
  const Inventory b300{"nvidia", "", {{.name = "B300"}}};
  EXPECT_TRUE(contains(cuda_image_for(v100, "x86_64").value().image, "cuda12.6"));
  EXPECT_TRUE(contains(cuda_image_for(b300, "x86_64").value().image, "cuda13.0"));
  EXPECT_EQ(cuda_builds(v100).backend, "cu126");
  EXPECT_EQ(cuda_builds(b300).newest_cuda, std::nullopt);
  EXPECT_NE(cuda_misfit(v100, "pytorch/pytorch:2.11.0-cuda13.0-cudnn9-runtime"), "");
  EXPECT_NE(cuda_misfit(b300, "pytorch/pytorch:2.6.0-cuda12.6-cudnn9-runtime"), "");
}

}  // namespace
}  // namespace rrun
