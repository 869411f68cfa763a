import paddle
import paddle.nn as nn
import paddle.nn.functional as F


class LanguageHeads(nn.Layer):
    def __init__(self):
        super().__init__()
        self.detect = nn.Linear(4, 3)
        self.temperatures = [0.5, 1.0, 2.0]
        self.out = nn.Linear(4, 6)

    def temperature(self, speech):
        language = self.detect(speech.mean(axis=0)).argmax().item()
        return self.temperatures[language]

    def forward(self, speech):
        return F.log_softmax(self.out(speech) / self.temperature(speech))


def case():
    paddle.seed(31)
    return {"target": LanguageHeads(), "inputs": [(paddle.randn([5, 4]),)], "input_spec": None}
