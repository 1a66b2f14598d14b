"""One step of a small BERT on random tokens."""

import torch
from transformers import BertConfig, BertForSequenceClassification

device = "cuda" if torch.cuda.is_available() else "cpu"
config = BertConfig(hidden_size=128, num_hidden_layers=2, num_attention_heads=2, intermediate_size=512)
model = BertForSequenceClassification(config).to(device)
optimizer = torch.optim.AdamW(model.parameters())
tokens = torch.randint(config.vocab_size, (8, 64), device=device)
loss = model(tokens, labels=tokens[:, 0] % 2).loss
loss.backward()
optimizer.step()
print(f"step 1: loss {loss.item():.3f}")
