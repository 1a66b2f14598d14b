#include "job/payload.hpp"
#include "support.hpp"

namespace rrun {
namespace {

TEST(Tokens, NamesAreNone) {
  for (const char* name : {"hf_hub_download", "hf_mistral7b", "data/hf_wikitext103", "hf_Llama3InstructModels2024",
                           "task-runner", "sk-learn-baseline-llama2-7b-lr1e5-bs32-v2", "wandb_v1_experiment_logs_final",
                           "ASIAnLanguagesBenchmark2024", "ghp_measurements20240101"}) {
    EXPECT_EQ(mask_tokens(name), name);
  }
}

}  // namespace
}  // namespace rrun
