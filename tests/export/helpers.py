from pathlib import Path

GRAPHS = Path(__file__).parent / "graphs"

EMAIL = "zoe.quarry@example.test"
LATER_EMAIL = "zq.moved@example.test"
ACCOUNT = 73019442
KEY = "plain-looking-value-77"  # only its field's name gives it away
REMARK = '</style><script>alert(1)</script><img src="x.png"> 顾客'
