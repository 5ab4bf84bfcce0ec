import lightning
import torch
from line import RATE, ROWS, Line


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.line = Line()

    def training_step(self, batch):
        return self.line(**batch)["loss"]

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), RATE)


model = Model()
trainer = lightning.Trainer(
    num_nodes=2, strategy="ddp", max_epochs=1, logger=False, enable_checkpointing=False
)
trainer.fit(model, torch.utils.data.DataLoader(ROWS, 2))
model.line.save(trainer.world_size)
