<Response><a><b>1</b></a><Errors><Error><Code>A</Code><Message>m &amp; n</Message></Error></Errors></Response>
