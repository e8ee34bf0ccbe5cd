"""The operators that routers use, in their awkward cases. Each is one result of the module."""

import math
from typing import Any

import torch
from torch import nn
from torch.nn import functional


class Routing(nn.Module):
    def forward(self, x: Any, index: Any, rows: Any) -> dict[str, Any]:
        ties = x.round()
        masked = torch.where(torch.arange(6) == 3, x, -math.inf).topk(3).indices
        chosen = x.topk(2).indices
        table = x[:2].repeat(2, 1)
        cube = table.reshape(4, 3, 2)
        filled = x.clone()
        filled[x < 0] = 7.0
        put = torch.ops.aten.index_put
        return {
            "largest": x.topk(3).values,
            "largest_indices": x.topk(3).indices,
            "smallest_of_column": x.topk(2, 0, largest=False).indices,
            "ties": ties.gather(1, ties.topk(4).indices),
            "ties_are_distinct": functional.one_hot(ties.topk(6).indices, 6).sum(1),
            "masked_are_distinct": functional.one_hot(masked, 6).sum(1).amax(1),
            "integers": index.topk(2).values,
            "scatter": x.scatter(1, chosen, -x),
            "scatter_value": torch.zeros_like(x).scatter(-1, chosen, 1.0),
            "scatter_mask": torch.zeros_like(x, dtype=torch.bool).scatter(1, chosen, True).long(),
            "scatter_part": x.scatter(1, chosen[:2], -x),
            "scatter_dynamic": x.scatter(0, x.topk(1, 0).indices.expand_as(x), 9.0),
            "scatter_add": x.scatter_add(1, index, x),
            "counts": rows.new_zeros(4).scatter_add(0, rows, torch.ones_like(rows)),
            "index_add": table.index_add(0, rows, x, alpha=2),
            "index_add_columns": table.t().index_add(1, rows, x.t()),
            "index_put": x.index_put((torch.arange(x.shape[0]).unsqueeze(1), chosen), -x[:, :2]),
            "index_put_negative": table.index_put((rows - 4,), x, accumulate=True),
            "index_put_apart": put(cube, [rows, None, rows % 2], x[:, :3], True),
            "index_put_mask": filled,
        }


def routing() -> tuple[nn.Module, tuple[Any, ...]]:
    return Routing(), (torch.randn(9, 6), torch.randint(0, 6, (9, 4)), torch.randint(0, 4, (9,)))
