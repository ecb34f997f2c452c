"""The help centre of an imaginary city bike scheme, by article name."""

ARTICLES = {
    "prices": "The price of a ride is 1 euro to unlock and 15 cents a minute. A day pass costs 12 euros.",
    "refunds": "You get a full refund for a faulty bike if you dock it within five minutes and report it in the app.",
    "deposit": "We hold a deposit of 30 euros on your card and release it three days after your last ride.",
    "password": "To reset your password, tap Forgot password on the sign-in screen and follow the emailed link.",
    "full-station": "If a station is full, tap Need more time for 15 free minutes to reach the next one.",
    "helmets": "A helmet is not included, but members can borrow one free at any staffed station.",
    "lost-property": "Lost property is kept for 30 days at the Central Station desk. Bring your ride number.",
    "electric-bikes": "The battery of an electric bike lasts about 60 km. The app shows the range that is left.",
    "cancelling": "To cancel your membership, open Account, then Plan. It runs until the end of the paid month.",
    "jammed-dock": "Staff open a jammed dock by typing the override code on the keypad of the station.",
    "zh/deposit": "押金为30欧元，最后一次骑行结束三天后自动退还。",
    "zh/refunds": "如果单车有故障，请在五分钟内还车并在应用中报告，即可全额退款。",
    "zh/password": "忘记密码时，请在登录页面点击“重置密码”，再打开邮件里的链接。",
    "ru/prices": "Поездка стоит 1 евро за разблокировку и 15 центов в минуту. Абонемент на день стоит 12 евро.",
    "ru/refunds": "Если велосипед неисправен, верните его за пять минут и оформите возврат оплаты в приложении.",
    "ru/password": "Чтобы сбросить пароль, нажмите «Забыли пароль» на экране входа и откройте ссылку из письма.",
}
