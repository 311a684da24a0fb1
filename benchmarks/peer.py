"""One peer's timed run. Runs in the peers' environment, and imports nothing of ours."""

import json
import sys
import time
from pathlib import Path

job = json.loads(Path(sys.argv[1]).read_text())
if job["peer"] == "unsloth":
    from unsloth import FastLanguageModel  # It has to come before transformers.

import torch  # noqa: E402
import transformers  # noqa: E402
from datasets import Dataset  # noqa: E402
from peft import LoraConfig, get_peft_model, prepare_model_for_kbit_training  # noqa: E402
from trl import SFTConfig, SFTTrainer  # noqa: E402

PROJECTIONS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
LENGTH = 2048
gpu = torch.cuda.is_available()
lora = {"r": job["rank"], "lora_alpha": job["rank"], "target_modules": PROJECTIONS}
dtype = getattr(torch, job["dtype"])
if gpu and job["cap"]:
    torch.cuda.set_per_process_memory_fraction(job["cap"] / torch.cuda.mem_get_info()[1])


def load():
    if job["peer"] == "unsloth":
        model, tokenizer = FastLanguageModel.from_pretrained(job["model"], LENGTH, dtype)
        checkpointing = job["settings"]["gradient_checkpointing"] and "unsloth"
        model = FastLanguageModel.get_peft_model(
            model, **lora, use_gradient_checkpointing=checkpointing
        )
        return model, tokenizer
    nf4 = transformers.BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type="nf4",
        bnb_4bit_use_double_quant=True,
        bnb_4bit_compute_dtype=dtype,
    )
    model = transformers.AutoModelForCausalLM.from_pretrained(
        job["model"], dtype=dtype, quantization_config=nf4, device_map={"": 0 if gpu else "cpu"}
    )
    if job["vocabulary"] > model.config.vocab_size:
        model.resize_token_embeddings(job["vocabulary"], mean_resizing=False)
    if job["peer"] == "plain":
        model = prepare_model_for_kbit_training(model)
    tokenizer = transformers.AutoTokenizer.from_pretrained(job["model"])
    tokenizer.pad_token = tokenizer.eos_token
    return get_peft_model(model, LoraConfig(task_type="CAUSAL_LM", **lora)), tokenizer


def padded(tokens):
    gap = LENGTH - len(tokens)
    mask = [1] * len(tokens) + [0] * gap
    return {
        "input_ids": tokens + [0] * gap,
        "attention_mask": mask,
        "labels": tokens + [-100] * gap,
    }


class Clock(transformers.TrainerCallback):
    def __init__(self):
        self.steps, self.tokens = [], 0

    def on_step_end(self, *args, **kwargs):
        if gpu:
            torch.cuda.synchronize()
        self.steps.append({"ts": time.time(), "tokens": self.tokens})

    def counting(self, training_step):
        def step(model, inputs, *args, **kwargs):
            mask = inputs.get("attention_mask")
            self.tokens += inputs["input_ids"].numel() if mask is None else int(mask.sum())
            return training_step(model, inputs, *args, **kwargs)

        return step


model, tokenizer = load()
shared = {
    "output_dir": job["scratch"],
    "max_steps": job["steps"],
    "save_strategy": "no",
    "report_to": [],
    "use_cpu": not gpu,
    "bf16": dtype == torch.bfloat16,
    "disable_tqdm": True,
} | job["settings"]
clock = Clock()
if job["peer"] == "plain":
    rows = Dataset.from_list([padded(tokens) for tokens in job["documents"]])
    arguments = transformers.TrainingArguments(**shared)
    trainer = transformers.Trainer(model, arguments, train_dataset=rows, callbacks=[clock])
else:
    rows = Dataset.from_dict({"input_ids": job["documents"]})
    arguments = SFTConfig(**{"max_length": None} | shared)
    trainer = SFTTrainer(
        model, arguments, train_dataset=rows, processing_class=tokenizer, callbacks=[clock]
    )
trainer.training_step = clock.counting(trainer.training_step)
trainer.train()
resident = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
peak = torch.cuda.max_memory_reserved() if gpu else resident
Path(job["result"]).write_text(json.dumps({"steps": clock.steps, "peak_memory": peak}))
